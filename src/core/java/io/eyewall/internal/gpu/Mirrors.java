package io.eyewall.internal.gpu;

import static io.eyewall.internal.Checks.requireState;
import static java.util.Objects.requireNonNull;

import io.eyewall.internal.memory.HostStorage;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The tensors of a tornado device. They live on the device, until the user has a host address for one. From then on that memory is the
 * truth, and each call copies what it uses.
 */
public final class Mirrors {
    private final String device;
    private final LongFunction<Storage> memory;
    private final Visits visits;
    private boolean lending;

    public Mirrors(String device, LongFunction<Storage> memory, Visits visits) {
        this.device = device;
        this.memory = memory;
        this.visits = visits;
    }

    public Storage allocate(long bytes) {
        Mirrored storage = new Mirrored(bytes, null);
        storage.onDevice();
        return storage;
    }

    public Storage wrap(MemorySegment segment) {
        return lending ? new Lent(segment) : new Mirrored(segment.byteSize(), HostStorage.wrap(segment));
    }

    /** What {@code wrapping} wraps is an array of a user's graph, and stands for TornadoVM's buffer of it. */
    public <T> T lend(Supplier<T> wrapping) {
        lending = true;
        try {
            return wrapping.get();
        } finally {
            lending = false;
        }
    }

    private final class Mirrored extends Storage {
        private @Nullable HostStorage host;
        private @Nullable Storage onDevice;

        Mirrored(long bytes, @Nullable HostStorage host) {
            super(bytes);
            this.host = host;
        }

        Storage onDevice() {
            if (onDevice == null) {
                onDevice = memory.apply(bytes());
            }
            return onDevice;
        }

        @Override
        public long address(long at, long length) {
            if (host != null && length > 0 && !visits.is(Visits.Mode.CAPTURED)) { // its rehearsal has copied it
                onDevice().write(at, host.segment().asSlice(at, length));
            }
            return onDevice().address(at, length);
        }

        @Override
        public void written(Rows rows) {
            if (host != null && !rows.isEmpty()) {
                MemorySegment truth = host.segment();
                try (Arena arena = Arena.ofConfined()) {
                    MemorySegment span = arena.allocate(rows.span());
                    onDevice().read(rows.offset(), span);
                    rows.forEach(at -> MemorySegment.copy(span, at - rows.offset(), truth, at, rows.rowBytes()));
                }
            }
        }

        @Override
        public MemorySegment segment() {
            if (host == null) {
                HostStorage copy = HostStorage.allocate(device, bytes());
                onDevice().read(0, copy.segment());
                host = copy;
            }
            return host.segment();
        }

        @Override
        public void read(long at, MemorySegment target) {
            truth().read(at, target);
        }

        @Override
        public void write(long at, MemorySegment source) {
            truth().write(at, source);
        }

        @Override
        public void zero() {
            truth().zero();
        }

        private Storage truth() {
            return host == null ? onDevice() : host;
        }

        @Override
        public boolean isOpen() {
            return super.isOpen() && (host == null || host.isOpen());
        }

        @Override
        public boolean isWritable() {
            return host == null || host.isWritable();
        }

        @Override
        protected void release() {
            Stream.of(onDevice, host).filter(Objects::nonNull).forEach(Storage::close);
        }
    }

    private final class Lent extends Storage {
        /** Held, so that no other array can get its address. */
        private final MemorySegment array;

        Lent(MemorySegment array) {
            super(array.byteSize());
            this.array = array;
        }

        @Override
        public long address(long at, long length) {
            Long start = visits.current()
                    .map(visit -> visit.arrays().get(array.address()))
                    .orElse(null);
            requireState(
                    start != null, "a tensor over a graph's array can only be used in a task that lists that array");
            return requireNonNull(start) + at;
        }

        @Override
        protected RuntimeException onlyForKernels() {
            return new IllegalStateException(
                    "the host cannot reach a tensor over a graph's array: transfer the array in its graph, "
                            + "and make what a mask looks up with tasks.device()");
        }
    }
}
