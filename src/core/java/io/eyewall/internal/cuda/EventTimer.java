package io.eyewall.internal.cuda;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Storage;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Times calls as Triton's {@code do_bench} does, so that figures compare. */
final class EventTimer {
    private static final long CACHE_FLUSH_BYTES = 256 << 20;

    private EventTimer() {}

    /** Each repeat zeroes a buffer larger than the cache, then makes the call between two events. Unless it {@code waits}, all are queued at once. */
    static List<Engine.Millis> time(Context context, DeviceMemory memory, Runnable call, int repeats, boolean waits) {
        Storage flush = memory.allocate(CACHE_FLUSH_BYTES);
        long[] events = LongStream.generate(() -> context.get(Driver.CREATE_EVENT, 0))
                .limit(2L * repeats)
                .toArray();
        try {
            long[] nanos = new long[repeats];
            for (int i = 0; i < repeats; i++) {
                flush.zero();
                if (waits) {
                    context.synchronize();
                }
                context.call(Driver.RECORD_EVENT, events[2 * i], context.stream());
                long start = System.nanoTime();
                call.run();
                long queued = System.nanoTime();
                context.call(Driver.RECORD_EVENT, events[2 * i + 1], context.stream());
                if (waits) {
                    context.synchronize();
                }
                nanos[i] = (waits ? System.nanoTime() : queued) - start;
            }
            context.synchronize();
            return IntStream.range(0, repeats)
                    .mapToObj(i -> new Engine.Millis(
                            Float.intBitsToFloat(
                                    (int) context.get(Driver.ELAPSED_TIME, events[2 * i], events[2 * i + 1])),
                            (double) nanos[i] / 1e6))
                    .toList();
        } finally {
            Arrays.stream(events).forEach(event -> context.call(Driver.DESTROY_EVENT, event));
            flush.close();
        }
    }
}
