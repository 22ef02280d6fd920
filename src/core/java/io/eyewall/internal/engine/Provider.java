package io.eyewall.internal.engine;

import io.eyewall.internal.plan.Profile;
import java.util.List;
import java.util.function.Function;

/** Finds one engine's devices. It is a service, so its class must load even where its engine cannot start. */
public interface Provider {
    /** What its devices' names start with. */
    String engine();

    /** Throws a {@code DeviceException} that says why, and how to get the engine, if there are none. */
    List<Found> devices();

    /**
     * A device that can be opened.
     *
     * @param name as {@code --device} takes it, with its index
     * @param rank lower is faster
     * @param profile the shipped profile that matches the hardware
     */
    record Found(
            String name,
            String hardware,
            String driver,
            long memoryBytes,
            Rank rank,
            String profile,
            Function<Profile, Engine> open) {}

    /** From the fastest kind of device to the slowest. */
    enum Rank {
        CUDA,
        TORNADO_CUDA,
        TORNADO_PTX,
        TORNADO_GPU,
        CPU,
        TORNADO_CPU
    }
}
