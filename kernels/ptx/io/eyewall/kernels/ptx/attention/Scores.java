package io.eyewall.kernels.ptx.attention;

import static io.eyewall.internal.plan.WorkTable.HIGHEST;
import static io.eyewall.internal.plan.WorkTable.KEY_END;
import static io.eyewall.internal.plan.WorkTable.LOWEST;
import static io.eyewall.internal.plan.WorkTable.POSITION;
import static io.eyewall.internal.plan.WorkTable.TOKENS;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.UNIT;

import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/** Turns a forward work item's products into scores: the {@link ScoreChain}, and then the window. */
public final class Scores {
    private final Ptx ptx;
    private final Item item;
    private final Variant variant;
    private final ScoreChain chain;

    /** Blocks that start from {@code cleanFrom} to {@code cleanTo} lie inside the window of every row. */
    private final I32 cleanFrom;

    private final I32 cleanTo;

    private final List<Item.Query> queries;

    private final List<F32> slopes = new ArrayList<>();
    private final List<F32> shifts;

    /** {@code tileRows} are the rows of the tile that the thread holds. */
    public Scores(Item item, List<I32> tileRows) {
        this.ptx = item.ptx();
        this.item = item;
        this.variant = item.variant();
        this.chain = new ScoreChain(ptx, variant);
        cleanFrom = item.get(LOWEST).plus(item.get(TOKENS)).plus(-1).uniform();
        cleanTo = item.get(HIGHEST)
                .min(item.get(KEY_END).plus(-1))
                .plus(1 - variant.tile().keys())
                .uniform();
        queries = tileRows.stream().map(item::query).toList();
        shifts = variant.shiftsFirst() ? queries.stream().map(item::shift).toList() : List.of();
        for (int row = 0; variant.alibi() && row < queries.size(); row++) {
            slopes.add(chain.slope(queries.get(row).head()));
        }
    }

    /** What makes true scores of those that {@link #of} gives. */
    public F32 unit() {
        return variant.scalesFirst() ? ptx.constant(1f) : UNIT.get(ptx);
    }

    /** Takes a block's products all the way to weights. Dropout comes after the softmax has summed them. */
    public Accumulator weigh(Accumulator products, Item.Block block, OnlineSoftmax softmax) {
        softmax.absorb(of(products, block));
        if (variant.dropout()) {
            DropoutMask mask = new DropoutMask(ptx, new Places(block.firstKey().plus(Accumulator.firstColumn(ptx))));
            products.update((row, i, x) -> x.times(mask.factor(row, i)));
        }
        return products;
    }

    public Accumulator of(Accumulator products, Item.Block block) {
        I32 firstKey = block.firstKey().plus(Accumulator.firstColumn(ptx));
        Cells cells = new Places(firstKey);
        if (variant.shiftsFirst()) {
            products.update((row, _, x) -> x.plus(shifts.get(row)));
        }
        chain.squeeze(products);
        chain.scaleAndShift(products, cells);
        chain.finish(products, cells, block.partial());
        ptx.branch(cleanTo.lessThan(block.firstKey()), () -> {
            List<I32> lasts =
                    edges(HIGHEST, firstKey, edge -> edge.min(item.get(KEY_END).plus(-1)));
            products.update((row, i, x) ->
                    ScoreChain.hide(lasts.get(row).lessThan(ptx.spread().column(i)), x));
        });
        ptx.branch(block.firstKey().lessThan(cleanFrom), () -> {
            List<I32> firsts = edges(LOWEST, firstKey, UnaryOperator.identity());
            products.update((row, i, x) ->
                    ScoreChain.hide(firsts.get(row).greaterThan(ptx.spread().column(i)), x));
        });
        return products;
    }

    /** One edge of each row's window, counted from the thread's first key. */
    private List<I32> edges(int field, I32 firstKey, UnaryOperator<I32> limit) {
        return queries.stream()
                .map(query -> limit.apply(item.get(field).plus(query.token())).minus(firstKey))
                .toList();
    }

    private final class Places implements Cells {
        private final I32 firstKey;
        private final Map<Integer, F32> distances = new HashMap<>();

        Places(I32 firstKey) {
            this.firstKey = firstKey;
        }

        @Override
        public boolean keysAreRows() {
            return false;
        }

        @Override
        public I32 sequence() {
            return item.get(WorkTable.SEQUENCE);
        }

        @Override
        public I32 head(int query) {
            return queries.get(query).head();
        }

        @Override
        public I32 row(int query) {
            return item.get(WorkTable.FIRST_QUERY).plus(queries.get(query).token());
        }

        @Override
        public I32 position(int query) {
            return item.get(POSITION).plus(queries.get(query).token());
        }

        @Override
        public I32 key(int key) {
            return item.position(firstKey.plus(ptx.spread().column(key)));
        }

        @Override
        public F32 distance(int row, int index) {
            return variant.sparse()
                    ? position(row).minus(key(index)).toFloat()
                    : distances
                            .computeIfAbsent(
                                    row, _ -> position(row).minus(firstKey).toFloat())
                            .plus((float) -ptx.spread().column(index));
        }

        @Override
        public F32 slope(int query) {
            return slopes.get(query);
        }
    }
}
