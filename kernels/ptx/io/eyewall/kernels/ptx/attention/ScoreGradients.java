package io.eyewall.kernels.ptx.attention;

import io.eyewall.DType;
import io.eyewall.internal.plan.GradientTable;
import io.eyewall.internal.plan.Side;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The backward pass between its products: {@code P = exp(S − lse)}, and {@code dS = P (dP − δ)}. Rows are a side's own tokens. */
public final class ScoreGradients {
    private final Ptx ptx;
    private final GradientWork work;
    private final Variant variant;
    private final @Nullable Formula derivative;
    private final ScoreChain chain;
    private final TableTerms terms;
    private final I32 firstChannel;
    private final List<I32> rows;

    /** Blocks that start from {@code cleanFrom} to {@code cleanTo} are whole, and inside the window of every row. */
    private final I32 cleanFrom;

    private final I32 cleanTo;

    /** On the queries' side, each row's statistics. */
    private final List<List<F32>> ownStatistics = new ArrayList<>();

    /** A statistic of two neighbouring queries of a block, from so many columns after the thread's first. It is named by its offset in a chunk. */
    @FunctionalInterface
    public interface Statistics {
        List<F32> pair(int statistic, int column);
    }

    /** {@code rows} are the rows of the tile that the thread holds. Of a head's slices, that whose {@code firstChannel} is 0 takes the {@link TableTerms}. */
    public ScoreGradients(GradientWork work, GradientVariant kind, List<I32> rows, I32 firstChannel) {
        this.ptx = work.ptx();
        this.work = work;
        this.variant = work.variant();
        this.derivative = kind.derivative();
        this.firstChannel = firstChannel;
        terms = new TableTerms(work, kind.terms());
        this.rows = rows;
        chain = new ScoreChain(ptx, variant);
        // Using the item's count twice here would meet a fault in NVIDIA's assembler: see docs/testing.md.
        int whole = variant.tile().rows();
        cleanFrom = work.get(GradientTable.COUNT)
                .is(whole)
                .select(work.get(GradientTable.LOWEST).plus(whole - 1), ptx.constant(Integer.MAX_VALUE))
                .uniform();
        cleanTo = work.get(GradientTable.HIGHEST)
                .min(work.get(GradientTable.END).plus(-1))
                .plus(1 - variant.tile().keys())
                .uniform();
        for (int row = 0; work.side() == Side.QUERIES && row < rows.size(); row++) {
            I64 own = work.statistics(work.own(rows.get(row)));
            ownStatistics.add(List.of(
                    own.load(DType.F32, 0),
                    own.load(DType.F32, GradientWork.DELTAS_AT),
                    own.load(DType.F32, GradientWork.REMAINDERS_AT)));
        }
    }

    /** For a kernel that does not copy them. */
    public Statistics inGlobalMemory(GradientWork.Block block) {
        if (work.isListed()) {
            return (statistic, column) -> Stream.of(column, column + 1)
                    .map(each -> work.statistics(work.other(
                                    block, Accumulator.firstColumn(ptx).plus(each)))
                            .load(DType.F32, statistic))
                    .toList();
        }
        I64 first = work.statistics(block.head(), block.first().plus(Accumulator.firstColumn(ptx)));
        return (statistic, column) -> ptx.loadPair("ld.global.nc", first.at(statistic + (long) column * Float.BYTES));
    }

    /**
     * Turns products into weights, after dropout, and their gradients into the scaled products'. {@code changes} is asked for as
     * late as it can be.
     */
    public void apply(
            Accumulator products, Supplier<Accumulator> changes, GradientWork.Block block, Statistics statistics) {
        Cells cells = new Places(block);
        Accumulator inputs = new Accumulator(ptx, products.warpRows(), products.columns());
        Accumulator unsloped = new Accumulator(ptx, products.warpRows(), products.columns());
        Optional<Accumulator> slopes = score(products, cells, block, inputs);
        exponentiate(products, block, statistics);

        Accumulator gradients = changes.get();
        Accumulator.Update delta = statistic(1, statistics);
        DropoutMask mask = new DropoutMask(ptx, cells);
        gradients.update((row, i, x) -> {
            F32 weight = products.get(row, i).copy();
            F32 kept = variant.dropout() ? mask.factor(row, i) : null;
            if (kept != null) {
                products.get(row, i).set(weight.times(kept));
            }
            F32 change = weight.times((kept == null ? x : x.times(kept)).minus(delta.apply(row, i, x)));
            if (!terms.isEmpty()) {
                unsloped.get(row, i).set(change);
            }
            // A hidden score may have any slope.
            return slopes.map(all -> weight.is(0).select(0, change.times(all.get(row, i))))
                    .orElse(change);
        });
        if (!terms.isEmpty()) {
            ptx.branch(firstChannel.is(0), () -> terms.take(new Places(block), inputs, unsloped));
        }
    }

    /** After the last block. */
    public void finish() {
        terms.finish();
    }

    /** Turns products into weights, before dropout. */
    public void weigh(Accumulator products, GradientWork.Block block) {
        score(products, new Places(block), block, products);
        exponentiate(products, block, inGlobalMemory(block));
    }

    /** Where scores are scaled inside the exponential they are 16-bit products alone, far coarser than any remainder. */
    private void exponentiate(Accumulator scores, GradientWork.Block block, Statistics statistics) {
        Accumulator.Update minusLse = statistic(0, statistics);
        if (variant.scalesFirst()) {
            Accumulator.Update remainder = statistic(2, inGlobalMemory(block));
            scores.update((row, i, x) -> x.plus(minusLse.apply(row, i, x))
                    .minus(remainder.apply(row, i, x))
                    .exp());
        } else {
            F32 toLog2 = AttentionArguments.UNIT.get(ptx).times(F32.LOG2_E);
            scores.update(
                    (row, i, x) -> x.fma(toLog2, minusLse.apply(row, i, x)).exp2());
        }
    }

    /** Returns each score's slope by its scaled product, unless that is 1. For {@link TableTerms}, it keeps the score function's {@code inputs}. */
    private Optional<Accumulator> score(
            Accumulator products, Cells cells, GradientWork.Block block, Accumulator inputs) {
        Accumulator slopes = new Accumulator(ptx, products.warpRows(), products.columns());
        boolean sloped = variant.softcap() || derivative != null;
        chain.squeeze(products);
        if (sloped) {
            slopes.update((row, i, _) ->
                    variant.softcap() ? products.get(row, i).negate().fma(products.get(row, i), 1f) : ptx.constant(1f));
        }
        chain.scaleAndShift(products, cells);
        if (!terms.isEmpty()) {
            inputs.update((row, i, _) -> products.get(row, i));
        }
        if (derivative != null) {
            ProgramEmitter slope = chain.emitter(derivative, cells);
            slopes.update((row, i, x) -> x.times((F32) slope.at(row, i, products.get(row, i))));
        }
        chain.finish(products, cells, block.partial());
        ptx.branch(
                block.first().lessThan(cleanFrom).or(cleanTo.lessThan(block.first())),
                () -> hideOutside(products, block));
        return sloped ? Optional.of(slopes) : Optional.empty();
    }

    /** Rows past the item's last are hidden too, as a fused dq sums over them. */
    private void hideOutside(Accumulator scores, GradientWork.Block block) {
        I32 column = block.first().plus(Accumulator.firstColumn(ptx));
        I32 last = work.get(GradientTable.END).plus(-1);
        List<I32> firsts = rows.stream()
                .map(row -> work.get(GradientTable.LOWEST).plus(row).max(0).minus(column))
                .toList();
        List<I32> lasts = rows.stream()
                .map(row -> row.lessThan(work.get(GradientTable.COUNT))
                        .select(
                                work.get(GradientTable.HIGHEST)
                                        .plus(row)
                                        .min(last)
                                        .minus(column),
                                ptx.constant(-1)))
                .toList();
        scores.update((row, i, x) -> ScoreChain.hide(
                firsts.get(row)
                        .greaterThan(ptx.spread().column(i))
                        .or(lasts.get(row).lessThan(ptx.spread().column(i))),
                x));
    }

    private Accumulator.Update statistic(int which, Statistics statistics) {
        Map<Integer, List<F32>> pairs = new HashMap<>();
        return (row, i, _) -> work.side() == Side.QUERIES
                ? ownStatistics.get(row).get(which)
                : pairs.computeIfAbsent(
                                i / 2,
                                _ -> statistics.pair(
                                        which * GradientWork.DELTAS_AT,
                                        ptx.spread().column(i / 2 * 2)))
                        .get(i % 2);
    }

    private final class Places implements Cells {
        private final GradientWork.Block block;
        private final Map<Integer, F32> distances = new HashMap<>();
        private final Map<Integer, F32> slopes = new HashMap<>();

        Places(GradientWork.Block block) {
            this.block = block;
        }

        @Override
        public boolean keysAreRows() {
            return work.side() == Side.KEYS;
        }

        @Override
        public I32 sequence() {
            return work.get(GradientTable.SEQUENCE);
        }

        @Override
        public I32 head(int query) {
            return token(Side.QUERIES, query).head();
        }

        @Override
        public I32 row(int query) {
            return token(Side.QUERIES, query).index();
        }

        @Override
        public I32 position(int query) {
            return work.get(GradientTable.POSITION).plus(row(query));
        }

        @Override
        public I32 key(int key) {
            return token(Side.KEYS, key).index();
        }

        @Override
        public F32 distance(int row, int index) {
            if (work.isListed()) {
                return position(0).minus(key(keyOf(row, index))).toFloat();
            }
            return distances
                    .computeIfAbsent(
                            row,
                            _ -> (keysAreRows()
                                            ? key(row).minus(position(0))
                                            : position(row).minus(key(0)))
                                    .toFloat())
                    .plus((float) -ptx.spread().column(index));
        }

        @Override
        public F32 slope(int query) {
            return slopes.computeIfAbsent(work.isListed() ? query : 0, _ -> chain.slope(head(query)));
        }

        /** Tokens that follow one another may run past the last, as their scores are hidden and look-ups are clamped. */
        private GradientWork.Token token(Side of, int number) {
            if (of == work.side()) {
                return work.isListed()
                        ? work.own(rows.get(number))
                        : new GradientWork.Token(
                                work.get(GradientTable.HEAD),
                                work.get(GradientTable.FIRST).plus(rows.get(number)));
            }
            I32 first = Accumulator.firstColumn(ptx);
            int column = ptx.spread().column(number);
            return work.isListed()
                    ? work.other(block, first.plus(column))
                    : new GradientWork.Token(
                            block.head(), block.first().plus(first).plus(column));
        }
    }
}
