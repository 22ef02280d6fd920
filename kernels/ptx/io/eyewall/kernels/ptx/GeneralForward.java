package io.eyewall.kernels.ptx;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.K;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.KEY_UNIT;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.Q;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.V;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.VALUE_UNIT;

import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.AttentionArguments;
import io.eyewall.kernels.ptx.attention.Epilogue;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.attention.Scores;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Minifloats;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.AsyncCopy;
import io.eyewall.kernels.ptx.tile.FloatRows;
import io.eyewall.kernels.ptx.tile.SharedMemory;
import io.eyewall.kernels.ptx.tile.SlicedProducts;
import io.eyewall.kernels.ptx.tile.StoredRows;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/**
 * Attention with no matrix unit, for devices without one and for what one cannot do: F32, unaligned rows, and any head size. Scores are
 * computed again for each slice of the values.
 */
public final class GeneralForward {
    private final Ptx ptx;
    private final Variant variant;
    private final SharedMemory memory;
    private final SlicedProducts products;

    private GeneralForward(Variant variant, Target target) {
        this.variant = variant;
        ptx = new Ptx(SlicedProducts.spreadOf(variant.tile()));
        memory = new SharedMemory(ptx);
        products =
                new SlicedProducts(ptx, memory, variant.tile(), variant.dim(), variant.valueDim(), target.isOpenCl());
    }

    public static Source emit(Variant variant, Target target) {
        GeneralForward kernel = new GeneralForward(variant, target);
        Ptx ptx = kernel.ptx;
        Item.forEach(
                ptx,
                variant,
                item -> ptx.loop(
                        0,
                        ptx.constant(variant.valueDim()),
                        kernel.products.width(),
                        channel -> kernel.attend(item, channel)));
        return ptx.finish(target, AttentionArguments.LAYOUT, variant.tile().threads(), 1, kernel.memory.bytes());
    }

    private void attend(Item item, I32 firstChannel) {
        List<I32> rows = products.ownRows();
        Scores scores = new Scores(item, rows);
        OnlineSoftmax softmax = new OnlineSoftmax(ptx, variant, rows.size());
        Accumulator out = products.newSums();
        ptx.loop(0, item.get(WorkTable.BLOCKS), 1, n -> {
            Item.Block block = item.blocks().apply(n);
            Accumulator weights = products.multiplyTransposed(
                    queries(item),
                    n.greaterThan(0),
                    stored(
                            keyRows(item, K, block),
                            variant.dim(),
                            variant.records().keyCodes(),
                            KEY_UNIT.get(ptx)));
            if (variant.coding().isFp8Attention()) {
                softmax.absorbForFp8(
                                scores.of(weights, block),
                                Collections.nCopies(rows.size(), scores.unit()),
                                ptx.constant(1f))
                        .update((_, _, weight) -> Minifloats.round(weight, Minifloat.E4M3));
            } else {
                scores.weigh(weights, block, softmax);
            }
            softmax.rescale(out);
            products.accumulate(
                    out,
                    weights,
                    stored(
                            keyRows(item, V, block),
                            variant.valueDim(),
                            variant.records().valueCodes(),
                            VALUE_UNIT.get(ptx)),
                    firstChannel);
        });
        new Epilogue(item, rows, softmax.totals(), out).store(firstChannel);
    }

    private FloatRows queries(Item item) {
        Function<I32, AsyncCopy.Row> locate = row -> item.queryRow(Q, row);
        return variant.coding().isFp8Attention()
                ? stored(locate, variant.dim(), variant.queryCodes(), ptx.constant(1f))
                : FloatRows.plain(locate, variant.dim(), variant.dtype(), variant.vectorised());
    }

    private static Function<I32, AsyncCopy.Row> keyRows(Item item, Arguments.RowsField tensor, Item.Block block) {
        Function<I32, List<AsyncCopy.Row>> rows = item.keyRows(List.of(tensor), false);
        return row -> rows.apply(block.firstKey().plus(row)).getFirst();
    }

    private FloatRows stored(Function<I32, AsyncCopy.Row> locate, int channels, Codes codes, F32 unit) {
        return codes.coding() == Coding.NONE
                ? FloatRows.plain(locate, channels, variant.dtype(), variant.vectorised())
                : new FloatRows(
                        locate,
                        channels,
                        null,
                        (row, channel) -> StoredRows.load(
                                        ptx, codes, Math.max(variant.dim(), variant.valueDim()), row, channel)
                                .times(unit));
    }
}
