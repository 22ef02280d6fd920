package io.eyewall.internal.cuda;

import static io.eyewall.internal.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.eyewall.OutOfDeviceMemoryException;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import java.lang.foreign.MemorySegment;

/** Allocates and copies a GPU's memory, in the order of its stream. */
final class DeviceMemory implements AutoCloseable {
    private static final int POINTER_DEVICE = 9;
    private static final int POINTER_TYPE = 2;
    private static final int POINTER_RANGE_START = 11;
    private static final int POINTER_RANGE_SIZE = 12;
    private static final int ON_DEVICE = 2;

    private final Context context;
    private final long capacity;

    /** The driver gets only this, never the caller's segment, whose bounds and lifetime it could not check. */
    private final PinnedRing staging;

    /** Where the driver puts what it is asked for. */
    private final MemorySegment answer;

    private long allocated;

    DeviceMemory(Context context) {
        this.context = context;
        this.answer = context.arena.allocate(JAVA_LONG, 2);
        this.capacity = freeAndTotal()[1];
        this.staging = new PinnedRing(context);
    }

    long allocated() {
        return allocated;
    }

    Storage allocate(long bytes) {
        long padded = Math.max(bytes, Rows.VECTOR_BYTES); // TMA descriptors need an address even for an empty tensor
        boolean pooled = context.gpu.hasPools() && !context.isCapturing(); // or the recording would own it
        int status = bytes > capacity
                ? Driver.OUT_OF_MEMORY
                : pooled
                        ? context.status(Driver.ALLOCATE, answer.address(), padded, context.stream())
                        : context.status(Driver.ALLOCATE_NOW, answer.address(), padded);
        if (status == Driver.OUT_OF_MEMORY) {
            context.synchronize(); // the pool gives back what it gathered for the attempt
            throw new OutOfDeviceMemoryException(
                    context.gpu.deviceName(), bytes, (freeAndTotal()[0] >> 20) + " MiB are free");
        }
        context.check(pooled ? Driver.ALLOCATE : Driver.ALLOCATE_NOW, status, "");
        allocated += bytes;
        return new Allocation(answer.get(JAVA_LONG, 0), bytes, pooled ? Owner.POOL : Owner.CONTEXT);
    }

    Storage wrap(MemorySegment segment) {
        long address = segment.address();
        require(
                holds(segment),
                "the segment is not memory of %s: use copyOf for host memory",
                context.gpu.deviceName());
        require(
                address + segment.byteSize()
                        <= attribute(POINTER_RANGE_START, address) + attribute(POINTER_RANGE_SIZE, address),
                "the segment reaches past the end of its allocation");
        require(address % Rows.VECTOR_BYTES == 0, "wrapped device memory must be aligned to 16 bytes");
        return new Allocation(address, segment.byteSize(), Owner.CALLER);
    }

    boolean holds(MemorySegment segment) {
        return segment.isNative()
                && attribute(POINTER_TYPE, segment.address()) == ON_DEVICE
                && attribute(POINTER_DEVICE, segment.address()) == context.gpu.ordinal();
    }

    @Override
    public void close() {
        staging.close();
    }

    /** −1 if the driver does not know the address. */
    private long attribute(int which, long address) {
        answer.set(JAVA_LONG, 0, 0);
        return context.status(Driver.POINTER_ATTRIBUTE, answer.address(), which, address) == Driver.SUCCESS
                ? answer.get(JAVA_LONG, 0)
                : -1;
    }

    private long[] freeAndTotal() {
        context.call(Driver.MEMORY_INFO, answer.address(), answer.address() + Long.BYTES);
        return answer.toArray(JAVA_LONG);
    }

    private enum Owner {
        POOL,
        CONTEXT,
        CALLER
    }

    private final class Allocation extends Storage {
        private final long address;
        private final MemorySegment pointer;
        private final Owner owner;

        Allocation(long address, long bytes, Owner owner) {
            super(bytes);
            this.address = address;
            this.pointer = MemorySegment.ofAddress(address);
            this.owner = owner;
        }

        @Override
        public void read(long at, MemorySegment target) {
            for (long done = 0; done < target.byteSize(); done += PinnedRing.HALF_BYTES) {
                MemorySegment piece = staging.take((int) Math.min(PinnedRing.HALF_BYTES, target.byteSize() - done));
                context.call(Driver.DOWNLOAD, piece.address(), address + at + done, piece.byteSize(), context.stream());
                context.synchronize();
                target.asSlice(done).copyFrom(piece);
            }
        }

        @Override
        public void write(long at, MemorySegment source) {
            for (long done = 0; done < source.byteSize(); done += PinnedRing.HALF_BYTES) {
                MemorySegment piece = staging.take((int) Math.min(PinnedRing.HALF_BYTES, source.byteSize() - done));
                piece.copyFrom(source.asSlice(done, piece.byteSize()));
                context.call(Driver.UPLOAD, address + at + done, piece.address(), piece.byteSize(), context.stream());
            }
        }

        @Override
        public void zero() {
            context.call(Driver.FILL, address, 0, bytes(), context.stream());
        }

        @Override
        public MemorySegment segment() {
            return pointer;
        }

        @Override
        protected void release() {
            if (owner == Owner.CALLER) {
                return;
            }
            allocated -= bytes();
            if (owner == Owner.POOL) {
                context.call(Driver.FREE, address, context.stream());
            } else {
                context.synchronize();
                context.call(Driver.FREE_NOW, address);
            }
        }
    }
}
