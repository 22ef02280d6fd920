package io.eyewall.kernels.ptx;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.MatrixUnit;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.SharedTile;

/**
 * Where one warp lacks the registers for all the sums of its rows, several share them. Each computes the same scores, and {@code channels} of
 * the values.
 */
record ValueSlices(int count, int channels) {
    static ValueSlices of(Variant variant, MatrixUnit unit) {
        int count = count(variant.tile(), unit);
        return new ValueSlices(
                count,
                Sizes.roundUp(
                        Math.ceilDiv(variant.valueDim(), count),
                        count == 1 ? MatrixUnit.DEPTH : SharedTile.PANEL_COLUMNS));
    }

    /** A tile has several if it has more warps than its rows can use. */
    static int count(Tile tile, MatrixUnit unit) {
        return Math.max(1, tile.threads() / unit.spread.lanes() * unit.warpRows() / tile.rows());
    }

    /** The columns that a tile of values must have room for. */
    int columns() {
        return count * channels;
    }

    /** The warp's own part of a tile of values. */
    SharedTile own(Ptx ptx, SharedTile values) {
        return count == 1 ? values : values.slice(ptx.warp().modulo(count), channels);
    }
}
