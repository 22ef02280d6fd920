package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.Engines;
import io.eyewall.internal.engine.Provider.Found;
import io.eyewall.internal.engine.TunedProfiles;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Profile;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;

/**
 * A processor that runs attention, and the owner of its tensors, plans and caches. Closing it frees them all.
 *
 * <p>Threads may share a device and everything on it: calls take turns. On a GPU a device is one queue, and a
 * call returns once its work is queued; reading a tensor waits for it. To overlap work, open the same GPU twice.
 */
public final class Device implements AutoCloseable {
    private final Found found;
    private final Profile profile;
    private final Engine engine;
    private final Custody custody;
    private final RecentPlan recentPlan = new RecentPlan();

    private Device(Found found, String profile) {
        this(found, Profile.load(profile));
    }

    private Device(Found found, Profile profile) {
        this.found = found;
        this.profile = profile;
        this.engine = found.open().apply(profile);
        this.custody = new Custody(found.name());
    }

    /**
     * Not API. For Eyewall's own modules, whose engines may serve a device that no name finds, such as one inside a task graph.
     */
    public static Device of(Found found, String profile) {
        return new Device(found, profile);
    }

    /** Opens the fastest kind of device present. There is always at least {@code cpu}. */
    public static Device fastest() {
        Found found = Engines.fastest();
        return new Device(found, TunedProfiles.forDevice(found));
    }

    /**
     * Opens {@code cpu}, {@code cuda}, {@code tornado}, or one of its back ends ({@code tornado-cuda}, {@code tornado-ptx},
     * {@code tornado-opencl}, {@code tornado-metal}), with an optional
     * index as in {@code cuda:1}. It gets the profile that {@code eyewall tune} saved for it, or else the shipped one.
     *
     * @throws DeviceException with the reason, if there is no such device
     */
    public static Device open(String name) {
        Found found = Engines.find(name);
        return new Device(found, TunedProfiles.forDevice(found));
    }

    /** Opens a device with the tile sizes of a shipped profile, or of a {@code .properties} file. */
    public static Device open(String name, String profile) {
        return new Device(Engines.find(name), profile);
    }

    /**
     * Opens a device with one kind of kernels, whatever its profile prefers.
     *
     * @throws IllegalArgumentException if it has not that kind
     */
    public static Device open(String name, Kernels kernels) {
        return open(name, TunedProfiles.forDevice(Engines.find(name)), kernels);
    }

    /** The same, with a profile. */
    public static Device open(String name, String profile, Kernels kernels) {
        Device device = new Device(Engines.find(name), Profile.load(profile, kernels));
        if (device.kernels() != kernels) {
            device.close();
            throw new IllegalArgumentException(device.name() + " has only " + device.kernels() + " kernels");
        }
        return device;
    }

    /** The names of the devices present, fastest first. */
    public static List<String> names() {
        return Engines.all().stream().map(Found::name).toList();
    }

    public String name() {
        return found.name();
    }

    /** What the driver calls the hardware. */
    public String hardware() {
        return found.hardware();
    }

    public String profile() {
        return profile.name();
    }

    public Kernels kernels() {
        return engine.kernels();
    }

    /** Opens a scope for the calling thread. */
    public Scope scope() {
        return custody.call(() -> new Scope(custody));
    }

    public Tensor zeros(DType dtype, long... shape) {
        return filled(dtype, shape, tensor -> tensor.view().storage().zero());
    }

    /** A tensor of {@code values} in row-major order, each rounded to {@code dtype}. */
    public Tensor tensor(DType dtype, float[] values, long... shape) {
        return filled(dtype, shape, tensor -> tensor.copyFrom(values));
    }

    /** An {@link DType#I32} tensor, for score functions and masks to look up. */
    public Tensor tensor(int[] values, long... shape) {
        return copyOf(DType.I32, MemorySegment.ofArray(values), shape);
    }

    /** A tensor with a copy of {@code data}, which holds elements of {@code dtype} in row-major order. */
    public Tensor copyOf(DType dtype, MemorySegment data, long... shape) {
        return filled(dtype, shape, tensor -> tensor.copyFrom(data));
    }

    /**
     * A tensor over the caller's memory: host memory on {@code cpu}, and on {@code tornado}, where each call copies it; and a device
     * pointer of the GPU's primary context on {@code cuda}. Closing the tensor does not free it.
     */
    public Tensor wrap(DType dtype, MemorySegment memory, long... shape) {
        long bytes = View.bytes(dtype, shape);
        require(
                memory.byteSize() == bytes,
                "%s %s takes %d bytes, but the segment has %d",
                dtype,
                Arrays.toString(shape),
                bytes,
                memory.byteSize());
        require(
                !memory.isNative() || memory.address() % dtype.bytes() == 0,
                "the segment is not aligned for %s",
                dtype);
        return custody.call(() -> {
            Storage storage = engine.wrap(memory);
            storage.expose();
            return Tensor.owning(this, storage, dtype, shape);
        });
    }

    /** Waits until all work launched so far is done. */
    public void synchronize() {
        custody.run(engine::synchronize);
    }

    /** On {@code cuda}, the {@code CUstream} that all work is queued on, for ordering other kernels with it. */
    public OptionalLong stream() {
        return custody.peek(engine::stream);
    }

    /** Runs {@code call} {@code repeats} times and times each, as {@code docs/benchmarks.md} describes. */
    public List<Timing> time(Runnable call, int repeats) {
        require(repeats > 0, "repeats must be positive, not %d", repeats);
        return custody.call(() -> engine.time(call, repeats)).stream()
                .map(millis -> new Timing(millis.device(), millis.wall()))
                .toList();
    }

    public Usage usage() {
        return custody.call(() -> new Usage(engine.compilations(), engine.bytes()));
    }

    /**
     * How long one call took.
     *
     * @param deviceMillis the time that the call's kernels took
     * @param wallMillis the time that the call took its thread: on {@code cuda} only launching, on {@code tornado} waiting too
     */
    public record Timing(double deviceMillis, double wallMillis) {}

    /**
     * What a device has spent.
     *
     * @param compilations kernels compiled since the device was opened
     * @param bytes the memory that it holds now
     */
    public record Usage(int compilations, long bytes) {}

    @Override
    public void close() {
        custody.close(engine);
    }

    @Override
    public String toString() {
        return name() + " (" + hardware() + ")";
    }

    Engine engine() {
        return engine;
    }

    Custody custody() {
        return custody;
    }

    RecentPlan recentPlan() {
        return recentPlan;
    }

    Tensor allocate(DType dtype, long... shape) {
        return Tensor.owning(this, engine.allocate(View.bytes(dtype, shape)), dtype, shape);
    }

    Tensor filled(DType dtype, long[] shape, Consumer<Tensor> fill) {
        return custody.call(() -> {
            Tensor tensor = allocate(dtype, shape);
            try {
                fill.accept(tensor);
                return tensor;
            } catch (RuntimeException e) {
                tensor.close();
                throw e;
            }
        });
    }
}
