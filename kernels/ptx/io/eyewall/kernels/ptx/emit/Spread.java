package io.eyewall.kernels.ptx.emit;

import java.util.function.BinaryOperator;

/**
 * How a warp's lanes share a tile of results. Each row is dealt out in runs of columns to the lanes that share it, and a warp
 * takes {@code rows} rows at a time.
 *
 * @param sharersAreNeighbours whether a row's lanes follow one another, or lie {@code rows} apart
 */
public record Spread(int lanes, int rows, int run, boolean sharersAreNeighbours) {
    /** That of NVIDIA's matrix instructions. */
    public static final Spread QUADS = new Spread(32, 8, 2, true);

    /** For plain multiply-adds: a lane's part of a tile is nearly square, which takes the fewest loads, and its runs are vectors. */
    public static final Spread FOURS = new Spread(32, 4, 4, true);

    /** The lanes that share a row. */
    public int sharers() {
        return lanes / rows;
    }

    /** The first row that a lane holds. */
    public I32 row(I32 lane) {
        return sharersAreNeighbours ? lane.over(sharers()) : lane.modulo(rows);
    }

    /** A lane's number among those that share its rows. */
    public I32 sharer(I32 lane) {
        return sharersAreNeighbours ? lane.modulo(sharers()) : lane.over(rows);
    }

    /** The column of a lane's {@code index}th element, from its first. */
    public int column(int index) {
        return index / run * run * sharers() + index % run;
    }

    /** Combines one value from each lane that shares a row. */
    public F32 acrossRow(F32 value, BinaryOperator<F32> combine) {
        F32 combined = value;
        for (int bit = 1; bit < sharers(); bit *= 2) {
            combined = combine.apply(combined, combined.exchange(sharersAreNeighbours ? bit : bit * rows));
        }
        return combined;
    }
}
