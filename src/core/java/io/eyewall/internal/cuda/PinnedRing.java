package io.eyewall.internal.cuda;

import io.eyewall.internal.Sizes;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * The host memory that copies go through. The driver may read a copy's source at any time until the stream has passed it,
 * so memory is handed out in two halves, and one is used again only after an event behind its last copy.
 */
final class PinnedRing implements AutoCloseable {
    static final int HALF_BYTES = 4 << 20;

    private static final int ALIGNMENT = 256;
    private static final int WITHOUT_TIMING = 2;

    private final Context context;
    private final MemorySegment memory;
    private final long[] passed = new long[2];
    private int half;
    private int used;

    PinnedRing(Context context) {
        this.context = context;
        this.memory = MemorySegment.ofAddress(context.get(Driver.ALLOCATE_PINNED, 2 * HALF_BYTES))
                .reinterpret(2 * HALF_BYTES);
        Arrays.setAll(passed, _ -> context.get(Driver.CREATE_EVENT, WITHOUT_TIMING));
    }

    /** For one copy of at most {@link #HALF_BYTES}, which the caller queues before it takes more. */
    MemorySegment take(int bytes) {
        if (used + bytes > HALF_BYTES) {
            context.call(Driver.RECORD_EVENT, passed[half], context.stream());
            context.call(Driver.AWAIT_EVENT, passed[1 - half]);
            half = 1 - half;
            used = 0;
        }
        MemorySegment taken = memory.asSlice((long) half * HALF_BYTES + used, bytes);
        used += Sizes.roundUp(bytes, ALIGNMENT);
        return taken;
    }

    /** Once the stream is idle. */
    @Override
    public void close() {
        Arrays.stream(passed).forEach(event -> context.call(Driver.DESTROY_EVENT, event));
        context.call(Driver.FREE_PINNED, memory.address());
    }
}
