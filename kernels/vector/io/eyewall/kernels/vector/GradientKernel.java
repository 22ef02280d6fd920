package io.eyewall.kernels.vector;

import static io.eyewall.kernels.vector.TileMath.PANEL;
import static io.eyewall.kernels.vector.TileMath.ROW_BLOCK;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.GradientItem;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.KeyBlocks;
import io.eyewall.internal.plan.Side;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.GradientOperands;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Span;
import io.eyewall.kernels.vector.TileMath.Strides;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * One {@link Side} of the backward pass. As in {@link PrefillKernel}, everything is transposed so that vector lanes are its own
 * tokens. One instance serves one thread.
 */
public final class GradientKernel {
    private final TileMath math = TileMath.BEST;
    private final Side side;
    private final float scale;
    private final ScoreGradientLines lines;
    private final RowCopier copier = new RowCopier();
    private final float[] row = new float[Sizes.MAX_HEAD_SIZE];
    private final float[] ones = new float[PANEL];
    private final float[] mixed;

    /** Of q with k, and of dout with v. */
    private final Product scores;

    private final Product changes;

    /** One of the two products, with the gradient of its own factor. Arrays by panel are {@code [channel, lane]}. */
    private final class Product {
        final int channels;
        final int padded;
        final int blockStep;
        final float[][] own;
        final float[][] sums;
        final float[] block;
        final float[] transposedBlock;
        final float[] result;

        Product(int channels, Tile tile) {
            this.channels = channels;
            padded = Sizes.roundUp(channels, math.rowBlock());
            blockStep = tile.keys() + 16; // a power of two would put a column in few cache sets
            own = new float[tile.rows() / PANEL][channels * PANEL];
            sums = new float[tile.rows() / PANEL][padded * PANEL];
            block = new float[tile.keys() * channels];
            transposedBlock = new float[padded * blockStep];
            result = new float[tile.keys() * PANEL];
        }

        void start(Rows from, GradientItem item, float factor) {
            Span span = item.span();
            Stream.of(own, sums).flatMap(Arrays::stream).forEach(panel -> Arrays.fill(panel, 0));
            for (int i = 0; i < item.count(); i++) {
                copier.read(
                        from,
                        side.own(span.queryOuter(), span.keyOuter()),
                        side.own(span.queryRow(), span.keyRow()) + item.first() + i,
                        item.head(),
                        row,
                        0);
                for (int c = 0; c < channels; c++) {
                    own[i / PANEL][c * PANEL + i % PANEL] = row[c] * factor;
                }
            }
        }

        void load(Rows from, Span span, int head, int first, int count, boolean transposes) {
            int outer = side.other(span.queryOuter(), span.keyOuter());
            int firstRow = side.other(span.queryRow(), span.keyRow()) + first;
            for (int j = 0; j < count; j++) {
                copier.read(from, outer, firstRow + j, head, block, j * channels);
                for (int c = 0; transposes && c < channels; c++) {
                    transposedBlock[c * blockStep + j] = block[j * channels + c];
                }
            }
        }

        void multiply(int panel, int count) {
            math.multiply(
                    block,
                    new Strides(channels, 1),
                    own[panel],
                    result,
                    Sizes.roundUp(count, ROW_BLOCK),
                    PANEL,
                    channels);
        }

        void accumulate(int panel, float[] weights, int count) {
            math.accumulate(
                    transposedBlock, new Strides(blockStep, 1), weights, sums[panel], ones, mixed, padded, count);
        }

        void write(Rows to, GradientItem item, float factor) {
            Span span = item.span();
            for (int i = 0; i < item.count(); i++) {
                for (int c = 0; c < channels; c++) {
                    row[c] = sums[i / PANEL][c * PANEL + i % PANEL] * factor;
                }
                copier.write(
                        row,
                        to,
                        side.own(span.queryOuter(), span.keyOuter()),
                        side.own(span.queryRow(), span.keyRow()) + item.first() + i,
                        item.head());
            }
        }
    }

    public GradientKernel(GradientSchedule schedule, Side side, RowStatistics statistics) {
        Problem problem = schedule.problem();
        Tile tile = schedule.tiling().kernel(side).tile();
        this.side = side;
        scale = problem.scoring().scale();
        lines = new ScoreGradientLines(side, problem.scoring(), statistics, tile.keys());
        scores = new Product(problem.heads().dim(), tile);
        changes = new Product(problem.heads().valueDim(), tile);
        mixed = new float[Math.max(scores.padded, changes.padded) * PANEL];
        Arrays.fill(ones, 1);
    }

    public void run(GradientOperands operands, GradientItem item) {
        Operands forward = operands.forward();
        scores.start(side.own(forward.q(), forward.k()), item, scale);
        changes.start(side.own(operands.dout(), forward.v()), item, 1);
        for (int head = item.otherHead(); head < item.otherHead() + item.otherHeads(); head++) {
            for (int block = 0; block < item.blocks().count(); block++) {
                meet(operands, item, head, block);
            }
        }
        scores.write(side.own(operands.dq(), operands.dk()), item, scale);
        if (side == Side.KEYS) {
            changes.write(operands.dv(), item, 1);
        }
    }

    private void meet(GradientOperands operands, GradientItem item, int head, int block) {
        Operands forward = operands.forward();
        KeyBlocks blocks = item.blocks();
        int first = blocks.firstKey(block);
        int count = Math.min(blocks.size(), blocks.end() - first);
        scores.load(side.other(forward.q(), forward.k()), item.span(), head, first, count, true);
        changes.load(side.other(operands.dout(), forward.v()), item.span(), head, first, count, side == Side.KEYS);
        for (int own = 0; own < item.count(); own += PANEL) {
            int lanes = Math.min(PANEL, item.count() - own);
            if (first + count <= item.lowest() + own || first >= item.highest() + own + lanes) {
                continue;
            }
            int panel = own / PANEL;
            scores.multiply(panel, count);
            changes.multiply(panel, count);
            lines.apply(
                    new ScoreGradientLines.Patch(
                            item, head, item.first() + own, lanes, first, count, blocks.needsMask(block)),
                    forward.slopes(),
                    scores.result,
                    changes.result);
            scores.accumulate(panel, changes.result, count);
            if (side == Side.KEYS) {
                changes.accumulate(panel, scores.result, count);
            }
        }
    }
}
