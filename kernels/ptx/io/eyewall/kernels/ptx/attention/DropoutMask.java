package io.eyewall.kernels.ptx.attention;

import io.eyewall.internal.problem.Dropout;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.HashMap;
import java.util.Map;

/** {@link Dropout} for a thread's weights of one block. */
final class DropoutMask {
    private final Ptx ptx;
    private final Cells cells;
    private final Map<Integer, I32> byQuery = new HashMap<>();
    private final Map<Integer, I32> byKey = new HashMap<>();

    DropoutMask(Ptx ptx, Cells cells) {
        this.ptx = ptx;
        this.cells = cells;
    }

    /** What a weight is multiplied by: 0 or the gain. */
    F32 factor(int row, int index) {
        I32 ofQuery = byQuery.computeIfAbsent(
                cells.queryOf(row, index),
                query -> mix(mix(mix(AttentionArguments.QUERY_SEED.get(ptx).plus(cells.sequence()))
                                .plus(cells.head(query)))
                        .plus(cells.row(query))));
        I32 ofKey = byKey.computeIfAbsent(
                cells.keyOf(row, index),
                key -> mix(AttentionArguments.KEY_SEED.get(ptx).plus(cells.key(key))));
        I32 draw = mix(ofQuery.xor(ofKey)).shiftRight(8).and(Dropout.DRAWS - 1);
        return draw.lessThan(AttentionArguments.DROP_THRESHOLD.get(ptx)).select(0, AttentionArguments.GAIN.get(ptx));
    }

    private static I32 mix(I32 value) {
        I32 x = value.xor(value.shiftRight(16).and(0x7FFF)).times(Dropout.FIRST_FACTOR);
        x = x.xor(x.shiftRight(15).and(0xFFFF)).times(Dropout.SECOND_FACTOR);
        return x.xor(x.shiftRight(16).and(0x7FFF));
    }
}
