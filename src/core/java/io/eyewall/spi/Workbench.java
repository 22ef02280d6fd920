package io.eyewall.spi;

import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Kernels;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.function.Consumer;

/** What the command line needs beyond the API: facts about devices, profiles and formats. It is a service for that alone, and no API. */
public interface Workbench {
    static Workbench load() {
        return ServiceLoader.load(Workbench.class, Workbench.class.getClassLoader())
                .findFirst()
                .orElseThrow();
    }

    /** Fastest first. */
    List<Listing> devices();

    /** As {@link Device#fastest} chooses. */
    Listing fastest();

    /** As {@link Device#open(String)} finds it. */
    Listing find(String name);

    /** Each engine that has no device, and why. */
    Map<String, String> missingEngines();

    /** Opens a device whose engine tells {@code listener} the text of each kernel that it writes itself. */
    Device open(Listing device, String profile, Kernels kernels, Consumer<String> listener);

    /** The same for a profile of AMD's or Intel's, with no device behind it: it can only plan. Empty for other profiles. */
    Optional<Device> openAbsent(String profile, Consumer<String> listener);

    /** A copy far larger than any cache, whose amount is the bytes read and written. */
    Ceiling copying(Listing device);

    /** Nothing but products, on the fastest unit that the device has for the type. The amount is in FLOPs. */
    Ceiling multiplying(Listing device, DType dtype);

    /** A profile's tile for a kernel and a head size. A broken profile is refused. */
    Optional<Tile> tile(String profile, String kernel, int headSize);

    /** What one KV head of one token takes in a cache. Sizes that no cache takes are refused. */
    int bytesPerKey(DType dtype, int keySize, int valueSize, CacheFormat format);

    /**
     * A device that can be opened.
     *
     * @param shippedProfile the one that matches the hardware
     * @param tunedProfile where {@code tune} keeps this device's, whether or not it has
     * @param profile the one of the two that it gets by default
     */
    record Listing(
            String name,
            String hardware,
            String driver,
            long memoryBytes,
            Kind kind,
            String shippedProfile,
            Path tunedProfile,
            String profile) {}

    enum Kind {
        CUDA,
        TORNADO_CUDA,
        TORNADO_PTX,
        TORNADO_GPU,
        CPU,
        TORNADO_CPU;

        public boolean isCpu() {
            return this == CPU || this == TORNADO_CPU;
        }
    }

    /** As {@code docs/profiles.md} describes it. */
    record Tile(int rows, int keys, int threads, int stages, int resident) {}

    /** Work that runs as fast as a device can. */
    interface Ceiling extends AutoCloseable {
        double amount();

        List<Device.Timing> time(int repeats);

        @Override
        void close();
    }
}
