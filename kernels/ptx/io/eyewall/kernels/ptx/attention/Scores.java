package io.eyewall.kernels.ptx.attention;

import static io.eyewall.internal.plan.WorkTable.HIGHEST;
import static io.eyewall.internal.plan.WorkTable.KEY_END;
import static io.eyewall.internal.plan.WorkTable.LOWEST;
import static io.eyewall.internal.plan.WorkTable.POSITION;
import static io.eyewall.internal.plan.WorkTable.TOKENS;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.CAP_INPUT;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.SLOPES;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.UNIT;

import io.eyewall.DType;
import io.eyewall.internal.score.Program;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Turns a work item's products into scores: softcap, ALiBi, the score function, the mask and the window. Unless the
 * variant scales first, scores stay divided by {@code UNIT}, and the softmax multiplies them as it exponentiates.
 */
public final class Scores {
    private final Ptx ptx;
    private final Item item;
    private final Variant variant;

    /** Blocks that start from {@code cleanFrom} to {@code cleanTo} lie inside the window of every row. */
    private final I32 cleanFrom;

    private final I32 cleanTo;

    private final List<Item.Query> queries;

    private final List<F32> slopes = new ArrayList<>();

    /** {@code tileRows} are the rows of the tile that the thread holds. */
    public Scores(Item item, List<I32> tileRows) {
        this.ptx = item.ptx();
        this.item = item;
        this.variant = item.variant();
        cleanFrom = item.get(LOWEST).plus(item.get(TOKENS)).plus(-1).uniform();
        cleanTo = item.get(HIGHEST)
                .min(item.get(KEY_END).plus(-1))
                .plus(1 - variant.tile().keys())
                .uniform();
        queries = tileRows.stream().map(item::query).toList();
        for (int row = 0; variant.alibi() && row < queries.size(); row++) {
            F32 slope = SLOPES.get(ptx)
                    .plus(queries.get(row).head(), Float.BYTES)
                    .load(DType.F32, 0)
                    .negate();
            slopes.add(variant.scalesFirst() ? slope : slope.over(UNIT.get(ptx)));
        }
    }

    /** What makes true scores of those that {@link #of} gives. */
    public F32 unit() {
        return variant.scalesFirst() ? ptx.constant(1f) : UNIT.get(ptx);
    }

    public Accumulator of(Accumulator products, Item.Block block) {
        I32 firstKey = block.firstKey().plus(Accumulator.firstColumn(ptx));
        if (variant.softcap()) {
            F32 factor = CAP_INPUT.get(ptx);
            products.update((_, _, x) ->
                    variant.dtype() == DType.F32 && !variant.coding().isFp8Attention()
                            ? x.times(factor).tanh()
                            : x.times(factor).roughTanh());
        }
        if (variant.scalesFirst()) {
            products.update((_, _, x) -> x.times(UNIT.get(ptx)));
        }
        if (variant.alibi() && variant.sparse()) {
            products.update((row, i, x) -> item.get(POSITION)
                    .minus(item.position(firstKey.plus(Accumulator.column(i))))
                    .toFloat()
                    .abs()
                    .fma(slopes.get(row), x));
        } else if (variant.alibi()) {
            List<F32> distances = queries.stream()
                    .map(query -> item.get(POSITION)
                            .plus(query.token())
                            .minus(firstKey)
                            .toFloat())
                    .toList();
            products.update((row, i, x) -> distances
                    .get(row)
                    .plus((float) -Accumulator.column(i))
                    .abs()
                    .fma(slopes.get(row), x));
        }
        if (variant.score() != null) {
            ProgramEmitter score = new ProgramEmitter(variant.score(), item, queries, firstKey);
            products.update((row, i, x) -> (F32) score.at(row, i, x));
        }
        Program mask = variant.mask();
        if (mask != null) {
            ptx.branch(block.partial(), () -> {
                ProgramEmitter keeps = new ProgramEmitter(mask, item, queries, firstKey);
                products.update((row, i, x) -> hide(((Pred) keeps.at(row, i, x)).not(), x));
            });
        }
        ptx.branch(cleanTo.lessThan(block.firstKey()), () -> {
            List<I32> lasts =
                    edges(HIGHEST, firstKey, edge -> edge.min(item.get(KEY_END).plus(-1)));
            products.update((row, i, x) -> hide(lasts.get(row).lessThan(Accumulator.column(i)), x));
        });
        ptx.branch(block.firstKey().lessThan(cleanFrom), () -> {
            List<I32> firsts = edges(LOWEST, firstKey, UnaryOperator.identity());
            products.update((row, i, x) -> hide(firsts.get(row).greaterThan(Accumulator.column(i)), x));
        });
        return products;
    }

    /** One edge of each row's window, counted from the thread's first key. */
    private List<I32> edges(int field, I32 firstKey, UnaryOperator<I32> limit) {
        return queries.stream()
                .map(query -> limit.apply(item.get(field).plus(query.token())).minus(firstKey))
                .toList();
    }

    private static F32 hide(Pred hidden, F32 score) {
        return hidden.select(Float.NEGATIVE_INFINITY, score);
    }
}
