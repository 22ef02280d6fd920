package io.eyewall.internal.memory;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** A strided window on a storage. The offset and strides count elements. */
public record View(Storage storage, DType dtype, long offset, List<Long> shape, List<Long> strides) {
    public View {
        shape = List.copyOf(shape);
        strides = List.copyOf(strides);
    }

    public static View contiguous(Storage storage, DType dtype, long... shape) {
        return new View(storage, dtype, 0, boxed(shape), packedStrides(shape));
    }

    /** The size of a contiguous tensor, checked for overflow. */
    public static long bytes(DType dtype, long... shape) {
        long bytes = dtype.bytes();
        for (long size : shape) {
            require(size >= 0, "the shape %s has a negative size", boxed(shape));
            require(size == 0 || bytes <= Long.MAX_VALUE / size, "the shape %s is too large", boxed(shape));
            bytes *= size;
        }
        return bytes;
    }

    /** Of the first element: a device pointer on a GPU. */
    public long address() {
        return storage.address(offset * dtype.bytes(), span() * dtype.bytes());
    }

    public int rank() {
        return shape.size();
    }

    public long size(int axis) {
        return shape.get(axis);
    }

    public long stride(int axis) {
        return strides.get(axis);
    }

    public long elements() {
        long elements = 1;
        for (long size : shape) {
            elements *= size;
        }
        return elements;
    }

    /** The elements from the first to the last, gaps included. */
    public long span() {
        long last = 0;
        for (int axis = 0; axis < rank(); axis++) {
            last += (size(axis) - 1) * stride(axis);
        }
        return elements() == 0 ? 0 : last + 1;
    }

    /** Whether the stretches of memory that the two span meet. */
    public boolean overlaps(View other) {
        return storage.equals(other.storage) && offset < other.offset + other.span() && other.offset < offset + span();
    }

    public boolean isContiguous() {
        long expected = 1;
        for (int axis = rank() - 1; axis >= 0; axis--) {
            if (size(axis) != 1 && stride(axis) != expected) {
                return elements() == 0;
            }
            expected *= size(axis);
        }
        return true;
    }

    public View slice(int axis, long from, long to) {
        requireAxis(axis);
        require(
                0 <= from && from <= to && to <= size(axis),
                "[%d, %d) is not inside axis %d of %s",
                from,
                to,
                axis,
                shape);
        List<Long> sizes = new ArrayList<>(shape);
        sizes.set(axis, to - from);
        return new View(storage, dtype, offset + from * stride(axis), sizes, strides);
    }

    public View select(int axis, long index) {
        long start = slice(axis, index, index + 1).offset;
        List<Long> sizes = new ArrayList<>(shape);
        List<Long> steps = new ArrayList<>(strides);
        sizes.remove(axis);
        steps.remove(axis);
        return new View(storage, dtype, start, sizes, steps);
    }

    public View transpose(int a, int b) {
        requireAxis(a);
        requireAxis(b);
        List<Long> sizes = new ArrayList<>(shape);
        List<Long> steps = new ArrayList<>(strides);
        Collections.swap(sizes, a, b);
        Collections.swap(steps, a, b);
        return new View(storage, dtype, offset, sizes, steps);
    }

    /** The same elements in another shape. Axes may be split, and joined where memory has no gap between them. */
    public View reshape(long... target) {
        require(bytes(dtype, target) == elements() * dtype.bytes(), "cannot reshape %s to %s", shape, boxed(target));
        if (isContiguous()) {
            return new View(storage, dtype, offset, boxed(target), packedStrides(target));
        }
        long[] steps = new long[target.length];
        int source = rank();
        long left = 1; // elements not yet handed out, of the source axes taken so far
        long step = 1;
        for (int axis = target.length - 1; axis >= 0; axis--) {
            while (left % target[axis] != 0) {
                source--;
                require(
                        left == 1 || size(source) == 1 || stride(source) == step * left,
                        "cannot reshape %s with strides %s to %s without a copy",
                        shape,
                        strides,
                        boxed(target));
                step = left == 1 ? stride(source) : step;
                left *= size(source);
            }
            steps[axis] = step;
            step *= target[axis];
            left /= target[axis];
        }
        return new View(storage, dtype, offset, boxed(target), boxed(steps));
    }

    /** With axes of size 1 in front, up to {@code rank}. */
    public View expanded(int rank) {
        List<Long> sizes = new ArrayList<>(shape);
        List<Long> steps = new ArrayList<>(strides);
        while (sizes.size() < rank) {
            sizes.addFirst(1L);
            steps.addFirst(0L);
        }
        return new View(storage, dtype, offset, sizes, steps);
    }

    private void requireAxis(int axis) {
        require(0 <= axis && axis < rank(), "a tensor of shape %s has no axis %d", shape, axis);
    }

    private static List<Long> packedStrides(long[] shape) {
        long[] strides = new long[shape.length];
        long stride = 1;
        for (int axis = shape.length - 1; axis >= 0; axis--) {
            strides[axis] = stride;
            stride *= shape[axis];
        }
        return boxed(strides);
    }

    private static List<Long> boxed(long[] values) {
        return Arrays.stream(values).boxed().toList();
    }
}
