package io.eyewall.internal.tornado;

import static java.util.Objects.requireNonNull;

import io.eyewall.internal.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * A device's memory, in buffers that belong to no plan. The host knows no address in one, so an address here is a buffer's number and
 * an offset.
 */
final class Buffers {
    /** What every TornadoVM array has before its first element. */
    static final int HEADER = (int) TornadoNativeArray.ARRAY_HEADER;

    private static final int OFFSET_BITS = 40;

    /** After a buffer's last byte, for kernels that write whole words. */
    private static final int SLACK = 32;

    final Queue queue;
    private final int first;
    private final Runnable beforeReading;
    private final BitSet numbers = new BitSet();
    private final Map<Integer, Long> handles = new HashMap<>();
    private long held;

    /** {@code first} is where a buffer's data starts. */
    Buffers(Queue queue, int first, Runnable beforeReading) {
        this.queue = queue;
        this.first = first;
        this.beforeReading = beforeReading;
    }

    Storage allocate(long bytes) {
        return new Buffer(bytes);
    }

    long bytes() {
        return held;
    }

    /** The handle of an address's buffer, or 0 for none. */
    long handle(long address) {
        return address == 0 ? 0 : requireNonNull(handles.get((int) (address >> OFFSET_BITS)));
    }

    static long offset(long address) {
        return address & ((1L << OFFSET_BITS) - 1);
    }

    /** The address of an array in a user's graph, which TornadoVM gives as its handle plus a header. It lasts until {@link #forget}. */
    long borrow(long pointer) {
        return number(pointer - HEADER) + HEADER;
    }

    void forget(long address) {
        int number = (int) (address >> OFFSET_BITS);
        numbers.clear(number);
        handles.remove(number);
    }

    private long number(long handle) {
        int number = numbers.nextClearBit(1);
        numbers.set(number);
        handles.put(number, handle);
        return (long) number << OFFSET_BITS;
    }

    private final class Buffer extends Storage {
        private final long handle;
        private final long start;

        Buffer(long bytes) {
            super(bytes);
            handle = queue.accelerator.allocate(bytes, first + SLACK);
            start = number(handle) + first;
            held += bytes;
        }

        @Override
        public long address(long at, long length) {
            return start + at;
        }

        @Override
        public void read(long at, MemorySegment target) {
            beforeReading.run();
            queue.read(handle, first + at, target);
        }

        @Override
        public void write(long at, MemorySegment source) {
            queue.write(handle, first + at, source);
        }

        @Override
        public void zero() {
            queue.zero(handle, first, bytes());
        }

        @Override
        protected void release() {
            queue.finish();
            forget(start);
            held -= bytes();
            queue.accelerator.free(handle);
        }
    }
}
