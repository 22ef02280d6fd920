package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.memory.Elements;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.memory.RowPairs;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.Transfers;
import io.eyewall.internal.memory.View;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A strided array on a {@link Device}. {@link #slice}, {@link #select}, {@link #transpose} and {@link #reshape} give
 * views of the same memory.
 */
public final class Tensor implements AutoCloseable, Scope.Member {
    private final Device device;
    private final View view;
    private final Lifetime lifetime;
    private final boolean isView;
    private @Nullable Rows rows;

    private Tensor(Device device, View view, Lifetime lifetime, boolean isView) {
        this.device = device;
        this.view = view;
        this.lifetime = lifetime;
        this.isView = isView;
    }

    static Tensor owning(Device device, Storage storage, DType dtype, long... shape) {
        return new Tensor(
                device, View.contiguous(storage, dtype, shape), device.custody().adopt(storage), false);
    }

    public Device device() {
        return device;
    }

    public DType dtype() {
        return view.dtype();
    }

    public long[] shape() {
        return view.shape().stream().mapToLong(Long::longValue).toArray();
    }

    /** In elements. */
    public long[] strides() {
        return view.strides().stream().mapToLong(Long::longValue).toArray();
    }

    public long elements() {
        return view.elements();
    }

    /** Indices {@code from} (inclusive) to {@code to} (exclusive) of an axis. */
    public Tensor slice(int axis, long from, long to) {
        return viewedAs(view.slice(axis, from, to));
    }

    /** One index of an axis, which the result no longer has. */
    public Tensor select(int axis, long index) {
        return viewedAs(view.select(axis, index));
    }

    /** Swaps two axes. {@code transpose(1, 2)} turns PyTorch's {@code [B, H, S, D]} into {@code [B, S, H, D]}. */
    public Tensor transpose(int a, int b) {
        return viewedAs(view.transpose(a, b));
    }

    /** The same elements in another shape. It is refused if that would take a copy. */
    public Tensor reshape(long... shape) {
        return viewedAs(view.reshape(shape));
    }

    /**
     * A new, contiguous tensor with these values in any float type, or in their own, converted on the device. Narrowing rounds to
     * nearest even. E4M3, E5M2 and E2M1 saturate, and F16 overflows to infinity.
     */
    public Tensor convert(DType target) {
        requireConvertible(target);
        if (copiesDirectlyTo(target)) {
            return device.filled(target, shape(), result -> result.copyFrom(this));
        }
        if (!view.isContiguous() || !(dtype().isFloat() || target.isFloat())) {
            try (Tensor between = convert(view.isContiguous() ? DType.F32 : dtype())) {
                return between.convert(target);
            }
        }
        return device.filled(
                target, shape(), result -> device.engine().convert(readable(device, "the tensor"), result.view));
    }

    /**
     * Overwrites the elements, on the device, from a tensor of this shape there. Types {@linkplain #convert convert}, and the two may overlap. A
     * {@link Replay}'s body may call it unless they do, or E4M3, E5M2 or E2M1 is converted.
     */
    public void copyFrom(Tensor source) {
        require(view.shape().equals(source.view.shape()), "cannot copy %s into %s", source, this);
        source.requireConvertible(dtype());
        device.custody().launch(() -> {
            View from = source.readable(device, "the source");
            markWritten(device, "the tensor");
            if (from.overlaps(view) || !source.copiesDirectlyTo(dtype())) {
                try (Tensor between = source.convert(dtype())) {
                    copyFrom(between);
                }
                return;
            }
            RowPairs.forEach(from, view, (read, written) -> {
                device.engine().copy(read, written);
                written.written();
            });
        });
    }

    /** The elements in row-major order. */
    public float[] toFloatArray() {
        require(elements() < Integer.MAX_VALUE - 8, "%s is too large for an array: slice it, or use copyTo", this);
        float[] values = new float[(int) elements()];
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment packed = arena.allocate(bytes());
            copyTo(packed);
            for (int i = 0; i < values.length; i++) {
                values[i] = (float) Elements.get(packed, dtype(), (long) i * dtype().bytes());
            }
        }
        return values;
    }

    /** Copies the elements, as they are, to host memory in row-major order. */
    public void copyTo(MemorySegment target) {
        requireSameSize(target);
        require(!target.isReadOnly(), "the segment is read-only");
        device.custody().run(() -> Transfers.read(readable(device, "the tensor"), target));
    }

    /** Overwrites the elements from host memory in row-major order. */
    public void copyFrom(MemorySegment source) {
        requireSameSize(source);
        device.custody().run(() -> {
            markWritten(device, "the tensor");
            Transfers.write(view, source);
        });
    }

    /** Overwrites the elements in row-major order, rounding each. */
    public void copyFrom(float[] values) {
        require(
                values.length == elements(),
                "%s has %d elements, but %d values were given",
                this,
                elements(),
                values.length);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment packed = arena.allocate(bytes());
            for (int i = 0; i < values.length; i++) {
                Elements.set(packed, dtype(), (long) i * dtype().bytes(), values[i]);
            }
            copyFrom(packed);
        }
    }

    /**
     * Where the first element is: a device pointer on {@code cuda}, and otherwise a host address. A {@link Replay}'s body may ask.
     * From then on any call assumes that the memory may have been written, which costs {@code tornado} a copy each way, and
     * a plan a comparison of its mask's tensors.
     */
    public long address() {
        return device.custody().peek(() -> {
            readable(device, "the tensor").storage().expose();
            return view.storage().segment().address() + view.offset() * dtype().bytes();
        });
    }

    /** Frees the memory, for all of its views. Closing a view does the same, unless a {@link Scope} owns the memory: then it does nothing. */
    @Override
    public void close() {
        device.custody().release(() -> {
            if (!isView || lifetime.scope() == null) {
                lifetime.end();
            }
        });
    }

    @Override
    public String toString() {
        return dtype() + " " + view.shape() + " on " + device.name();
    }

    Lifetime lifetime() {
        return lifetime;
    }

    Tensor viewedAs(View other) {
        return new Tensor(device, other, lifetime, true);
    }

    View view() {
        return view;
    }

    View readable(Device user, String name) {
        user.custody().use(name, view.storage());
        return view;
    }

    /** As kernels see it. The caller has checked that it has three or four axes. */
    Rows rows(Device user, String name) {
        readable(user, name);
        if (rows == null) {
            rows = Rows.of(name, view);
        }
        return rows;
    }

    void markWritten(Device user, String name) {
        require(readable(user, name).storage().isWritable(), "%s is read-only", name);
        view.storage().markChanged();
    }

    /** Checks that it has this type and shape. */
    void requireForm(String name, DType dtype, List<Long> shape) {
        if (dtype() != dtype || !view.shape().equals(shape)) {
            throw new IllegalArgumentException(
                    name + " must be " + dtype + " " + shape + ", not " + dtype() + " " + view.shape());
        }
    }

    private void requireConvertible(DType target) {
        require(
                dtype() == target
                        || Stream.of(dtype(), target).allMatch(type -> type.isFloat() || Minifloat.includes(type)),
                "only float types convert, not %s to %s",
                dtype(),
                target);
    }

    private boolean copiesDirectlyTo(DType target) {
        return dtype() == target || (dtype().isFloat() && target.isFloat());
    }

    private long bytes() {
        return elements() * dtype().bytes();
    }

    private void requireSameSize(MemorySegment segment) {
        require(
                segment.byteSize() == bytes(),
                "%s takes %d bytes, but the segment has %d",
                this,
                bytes(),
                segment.byteSize());
    }
}
