package io.eyewall.internal.gpu;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Storage;
import java.lang.foreign.MemorySegment;

/** An engine inside TornadoVM, which can also work in the tasks of users' graphs. */
public interface Lodger extends Engine {
    Visits visits();

    Mirrors mirrors();

    /** What kernels' arguments call the array that TornadoVM has at {@code pointer}, until {@link #forget}. */
    default long borrow(long pointer) {
        return pointer;
    }

    default void forget(long address) {}

    @Override
    default boolean mirrorsHostMemory() {
        return true;
    }

    /** Waits for its own queue, before a task that works on a graph's. */
    default void drain() {
        synchronize();
    }

    @Override
    default Storage allocate(long bytes) {
        return mirrors().allocate(bytes);
    }

    @Override
    default Storage wrap(MemorySegment segment) {
        return mirrors().wrap(segment);
    }
}
