package io.eyewall.internal.memory;

import io.eyewall.internal.Sizes;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;

/** Cuts two views of one shape, however they lie, into as few pairs of {@link Rows} as it can. */
public final class RowPairs {
    private static final int RANK = 4;

    private RowPairs() {}

    private record Axis(long size, long fromStride, long toStride) {
        boolean isContinuedBy(Axis outer) {
            return outer.fromStride == size * fromStride && outer.toStride == size * toStride;
        }
    }

    /** No pair has more than {@link Sizes#MAX_EXTENT} elements, or none. */
    public static void forEach(View from, View to, BiConsumer<Rows, Rows> action) {
        if (from.elements() == 0) {
            return;
        }
        List<Axis> axes = new ArrayList<>(List.of(new Axis(1, 1, 1)));
        for (int index = from.rank() - 1; index >= 0; index--) {
            Axis axis = new Axis(from.size(index), from.stride(index), to.stride(index));
            Axis inner = axes.getFirst();
            if (axis.size == 1 || inner.isContinuedBy(axis)) {
                axes.set(0, new Axis(inner.size * axis.size, inner.fromStride, inner.toStride));
            } else {
                axes.addFirst(axis);
            }
        }
        List<Long> shape = axes.stream().map(Axis::size).toList();
        View source = new View(
                from.storage(),
                from.dtype(),
                from.offset(),
                shape,
                axes.stream().map(Axis::fromStride).toList());
        View target = new View(
                to.storage(),
                to.dtype(),
                to.offset(),
                shape,
                axes.stream().map(Axis::toStride).toList());
        if (axes.size() <= RANK && from.elements() <= Sizes.MAX_EXTENT) {
            action.accept(Rows.of("the source", source.expanded(RANK)), Rows.of("the target", target.expanded(RANK)));
        } else {
            long half = shape.getFirst() / 2;
            forEach(source.slice(0, 0, half), target.slice(0, 0, half), action);
            forEach(source.slice(0, half, shape.getFirst()), target.slice(0, half, shape.getFirst()), action);
        }
    }
}
