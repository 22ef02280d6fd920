package io.eyewall.internal.workbench;

import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Kernels;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.Engines;
import io.eyewall.internal.engine.Probe;
import io.eyewall.internal.engine.Provider;
import io.eyewall.internal.engine.TunedProfiles;
import io.eyewall.internal.gpu.AbsentGpu;
import io.eyewall.internal.gpu.Unit;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.kernels.ptx.emit.MatrixUnit;
import io.eyewall.spi.Workbench;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;

/** Answers the command line from the engines. */
public final class EngineWorkbench implements Workbench {
    @Override
    public List<Listing> devices() {
        return Engines.all().stream().map(EngineWorkbench::listing).toList();
    }

    @Override
    public Listing fastest() {
        return listing(Engines.fastest());
    }

    @Override
    public Listing find(String name) {
        return listing(Engines.find(name));
    }

    @Override
    public Map<String, String> missingEngines() {
        Map<String, String> missing = new LinkedHashMap<>();
        Engines.NAMES.stream()
                .filter(engine -> Engines.search(engine).devices().isEmpty())
                .forEach(engine -> missing.put(engine, Engines.search(engine).whyMissing()));
        return missing;
    }

    @Override
    public Device open(Listing device, String profile, Kernels kernels, Consumer<String> listener) {
        return open(Engines.find(device.name()), profile, kernels, listener);
    }

    @Override
    public Optional<Device> openAbsent(String profile, Consumer<String> listener) {
        return EnumSet.of(MatrixUnit.NONE, MatrixUnit.MMA_SYNC).contains(Unit.of(Profile.load(profile)))
                ? Optional.empty()
                : Optional.of(open(AbsentGpu.describe(profile), profile, Kernels.EMITTED, listener));
    }

    private static Device open(Provider.Found found, String profile, Kernels kernels, Consumer<String> listener) {
        Function<Profile, Engine> reporting = _ -> {
            Engine engine = found.open().apply(Profile.load(profile, kernels));
            engine.reportKernels(listener);
            return engine;
        };
        return Device.of(
                new Provider.Found(
                        found.name(),
                        found.hardware(),
                        found.driver(),
                        found.memoryBytes(),
                        found.rank(),
                        found.profile(),
                        reporting),
                profile);
    }

    @Override
    public Ceiling copying(Listing device) {
        return ceiling(device, Engine::copyProbe);
    }

    @Override
    public Ceiling multiplying(Listing device, DType dtype) {
        return ceiling(device, engine -> engine.productProbe(dtype));
    }

    @Override
    public Optional<Workbench.Tile> tile(String profile, String kernel, int headSize) {
        return Profile.load(profile)
                .find(kernel, headSize)
                .map(tile ->
                        new Workbench.Tile(tile.rows(), tile.keys(), tile.threads(), tile.stages(), tile.resident()));
    }

    @Override
    public int bytesPerKey(DType dtype, int keySize, int valueSize, CacheFormat format) {
        return new Heads(dtype, 1, 1, keySize, valueSize, Coding.of(format)).bytesPerKey();
    }

    private static Listing listing(Provider.Found found) {
        return new Listing(
                found.name(),
                found.hardware(),
                found.driver(),
                found.memoryBytes(),
                Kind.valueOf(found.rank().name()),
                found.profile(),
                TunedProfiles.file(found),
                TunedProfiles.forDevice(found));
    }

    private static Ceiling ceiling(Listing device, Function<Engine, Probe> choose) {
        Engine engine = Engines.find(device.name()).open().apply(Profile.load(device.shippedProfile()));
        try {
            return new Probing(engine, choose.apply(engine));
        } catch (RuntimeException e) {
            engine.close();
            throw e;
        }
    }

    private record Probing(Engine engine, Probe probe) implements Ceiling {
        @Override
        public double amount() {
            return probe.amount();
        }

        @Override
        public List<Device.Timing> time(int repeats) {
            return engine.time(probe.run(), repeats).stream()
                    .map(millis -> new Device.Timing(millis.device(), millis.wall()))
                    .toList();
        }

        @Override
        public void close() {
            try (engine) {
                probe.close();
            }
        }
    }
}
