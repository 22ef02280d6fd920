package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.Arrays;

/** A 16-bit tile in registers: the left side of a product. Its layout is an {@link Accumulator}'s, packed in pairs. */
public final class Operand {
    private final DType dtype;
    private final I32[][] pairs;

    public Operand(Ptx ptx, DType dtype, Accumulator like) {
        this.dtype = dtype;
        this.pairs = new I32[like.rows()][like.perRow() / 2];
        for (I32[] row : pairs) {
            Arrays.setAll(row, _ -> ptx.newI32());
        }
    }

    public void set(Accumulator source) {
        for (int pair = 0; pair < pairs[0].length; pair++) {
            for (int row = 0; row < pairs.length; row++) {
                pairs[row][pair].set(source.get(row, 2 * pair).packWith(source.get(row, 2 * pair + 1), dtype));
            }
        }
    }

    /** Its columns, in the steps of 16 that one instruction sums over. */
    int steps() {
        return pairs[0].length / 2;
    }

    String fragment(int rowTile, int step) {
        I32[] upper = pairs[2 * rowTile];
        I32[] lower = pairs[2 * rowTile + 1];
        return Ptx.vector(upper[2 * step], lower[2 * step], upper[2 * step + 1], lower[2 * step + 1]);
    }
}
