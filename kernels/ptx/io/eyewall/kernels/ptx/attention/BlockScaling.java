package io.eyewall.kernels.ptx.attention;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Scales;
import java.util.Collections;
import java.util.List;

/** Takes FP8 attention's products of codes to weights, with the scales of q and of a block of keys and values. */
public final class BlockScaling {
    private final Ptx ptx;
    private final Variant variant;
    private final Scores scores;
    private final OnlineSoftmax softmax;
    private final List<F32> queryScales;

    public BlockScaling(Item item, List<I32> tileRows, Scores scores, OnlineSoftmax softmax) {
        this.ptx = item.ptx();
        this.variant = item.variant();
        this.scores = scores;
        this.softmax = softmax;
        int scalesAt = variant.queryCodes().scalesAt();
        this.queryScales = tileRows.stream()
                .map(row -> item.locate(AttentionArguments.Q, item.query(row)).load(DType.F32, scalesAt))
                .toList();
    }

    /** Unless a score step needs true products, the scales wait for the exponential's multiply-add, and cost nothing. */
    public Accumulator absorb(Accumulator products, Item.Block block, Scales scales) {
        List<F32> factors =
                queryScales.stream().map(scale -> scale.times(scales.key())).toList();
        if (variant.softcap() || variant.alibi() || variant.scalesFirst()) {
            products.update((row, _, x) -> x.times(factors.get(row)));
            return softmax.absorbForFp8(
                    scores.of(products, block), Collections.nCopies(factors.size(), scores.unit()), scales.value());
        }
        F32 least = ptx.constant(0x1p-100f); // zero would turn a hidden score into NaN
        return softmax.absorbForFp8(
                scores.of(products, block),
                factors.stream()
                        .map(factor -> factor.times(scores.unit()).maxOrNan(least))
                        .toList(),
                scales.value());
    }
}
