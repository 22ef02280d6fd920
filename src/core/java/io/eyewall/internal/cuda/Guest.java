package io.eyewall.internal.cuda;

import io.eyewall.internal.engine.Engines;
import io.eyewall.internal.engine.Provider.Found;
import io.eyewall.internal.gpu.Lodger;
import io.eyewall.internal.gpu.Mirrors;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.plan.Profile;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/** The cuda engine inside the context of TornadoVM's CUDA or PTX back end. */
public final class Guest extends CudaEngine implements Lodger {
    private final Mirrors mirrors;

    /** For a device of this name, on the GPU with this ordinal. */
    public Guest(String name, int ordinal, long context, Profile profile) {
        super(new Context(Gpu.query(DriverLibrary.link(), ordinal), context), profile);
        mirrors = new Mirrors(name, memory::allocate, visits());
    }

    /** The shipped profile for a GPU, if it can run the engine. */
    public static Optional<String> profileOf(int ordinal) {
        return Engines.search("cuda").devices().stream()
                .filter(found -> found.name().equals("cuda:" + ordinal))
                .map(Found::profile)
                .findFirst();
    }

    /** The calling thread's. */
    public static long currentContext() {
        return DriverLibrary.link().get(Driver.CURRENT_CONTEXT);
    }

    @Override
    public Mirrors mirrors() {
        return mirrors;
    }

    @Override
    public Storage allocate(long bytes) {
        return mirrors.allocate(bytes);
    }

    @Override
    public Storage wrap(MemorySegment segment) {
        return memory.holds(segment) ? super.wrap(segment) : mirrors.wrap(segment);
    }

    /** Other code could not use it, as its context is not the primary one. */
    @Override
    public OptionalLong stream() {
        return OptionalLong.empty();
    }

    /** Each call ends with a wait, as on the other back ends, so its wall time is the whole call's. */
    @Override
    public List<Millis> time(Runnable call, int repeats) {
        return EventTimer.time(context, memory, call, repeats, true);
    }
}
