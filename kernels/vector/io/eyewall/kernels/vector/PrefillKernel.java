package io.eyewall.kernels.vector;

import static io.eyewall.kernels.vector.TileMath.PANEL;
import static io.eyewall.kernels.vector.TileMath.ROW_BLOCK;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.KeyBlocks;
import io.eyewall.internal.plan.QueryTile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkItem;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.kernels.vector.TileMath.Strides;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/**
 * Attention for many queries, computed transposed so that vector lanes are queries: {@code Sᵀ = K Qᵀ} and {@code Oᵀ +=
 * Vᵀ Pᵀ}. K and V are then used as they lie, and the softmax needs no sum across lanes. One instance serves one thread.
 */
public final class PrefillKernel {
    private final TileMath math = TileMath.BEST;
    private final Heads heads;
    private final int keyStep;
    private final int valueStep;
    private final int channels;
    private final float[] keys;
    private final float[] values;
    private final float[] transposedValues;
    private final Strides valueStrides;
    private final float[] scores;
    private final float[] mixed;
    private final Panel[] panels;
    private final RowCopier copier = new RowCopier();
    private final ScoreLines steps = new ScoreLines();
    private final Output output = new Output();

    /** {@link TileMath#PANEL} rows of the tile. Panels take turns with each block of keys while it is in cache. */
    private final class Panel {
        final float[] queries = new float[heads.dim() * PANEL];
        final float[] out = new float[channels * PANEL];
        final SoftmaxState softmax = new SoftmaxState(PANEL);
    }

    public PrefillKernel(Heads heads, Tile tile) {
        this.heads = heads;
        channels = Sizes.roundUp(heads.valueDim(), math.rowBlock());
        keyStep = heads.dim();
        valueStep =
                heads.isLatent() ? keyStep : channels + 16; // a power of two would put a column of V in few cache sets
        keys = new float[tile.keys() * keyStep];
        values = heads.isLatent() ? keys : new float[tile.keys() * valueStep];
        valueStrides = math.isNarrow() ? new Strides(tile.keys() + 16, 1) : new Strides(1, valueStep);
        transposedValues = math.isNarrow() ? new float[channels * valueStrides.rowStep()] : values;
        mixed = new float[channels * PANEL];
        scores = new float[tile.keys() * PANEL];
        panels = new Panel[tile.rows() / PANEL];
        Arrays.setAll(panels, _ -> new Panel());
    }

    public void run(Call call, WorkItem item) {
        QueryTile tile = item.queries();
        int rows = tile.tokens() * call.schedule().pack();
        loadQueries(call, tile, rows);
        KeyBlocks blocks = item.keys();
        for (int block = 0; block < blocks.count(); block++) {
            int first = blocks.firstKey(block);
            int count = Math.min(blocks.size(), blocks.end() - first);
            copier.readBlock(
                    call.operands().k(),
                    call.problem().layout(),
                    tile,
                    IntUnaryOperator.identity(),
                    first,
                    count,
                    keys,
                    keyStep);
            if (!heads.isLatent()) {
                copier.readBlock(
                        call.operands().v(),
                        call.problem().layout(),
                        tile,
                        IntUnaryOperator.identity(),
                        first,
                        count,
                        values,
                        valueStep);
            }
            if (math.isNarrow()) {
                transposeValues(count);
            }
            for (int row = 0; row < rows; row += PANEL) {
                attend(call, item, block, count, row, Math.min(PANEL, rows - row));
            }
        }
        for (int row = 0; row < rows; row++) {
            Panel panel = panels[row / PANEL];
            for (int i = 0; i < heads.valueDim(); i++) {
                output.row[i] = panel.out[i * PANEL + row % PANEL];
            }
            output.finish(call, item, row, panel.softmax.max[row % PANEL], panel.softmax.sum[row % PANEL]);
        }
    }

    private void attend(Call call, WorkItem item, int block, int blockKeys, int firstRow, int rows) {
        QueryTile tile = item.queries();
        Scoring scoring = call.problem().scoring();
        int pack = call.schedule().pack();
        int firstToken = firstRow / pack;
        int lastToken = (firstRow + rows - 1) / pack;
        int firstKey = item.keys().firstKey(block);
        int count = Math.min(blockKeys, tile.highest() + lastToken + 1 - firstKey);
        if (count <= 0 || firstKey + count <= tile.lowest() + firstToken) {
            return;
        }
        Panel panel = panels[firstRow / PANEL];
        math.multiply(
                keys,
                new Strides(keyStep, 1),
                panel.queries,
                scores,
                Sizes.roundUp(count, ROW_BLOCK),
                PANEL,
                heads.dim());
        if (scoring.softcap() > 0) {
            math.softcap(scores, count * PANEL, scoring.softcap());
        }
        if (ScoreLines.needed(call.problem(), item, block, firstToken, lastToken, count)) {
            steps.line.alongRows(tile, pack, firstRow, rows);
            for (int key = 0; key < count; key++) {
                Arrays.fill(steps.line.key, firstKey + key);
                steps.apply(call, item, block, scores, key * PANEL);
            }
        }
        math.absorbColumns(scores, count, panel.softmax);
        for (int key = 0; scoring.dropout().isOn() && key < count; key++) {
            steps.line.alongRows(tile, pack, firstRow, rows);
            Arrays.fill(steps.line.key, firstKey + key);
            steps.drop(scoring.dropout(), tile, scores, key * PANEL);
        }
        call.roundWeights(scores, count * PANEL);
        math.accumulate(
                transposedValues, valueStrides, scores, panel.out, panel.softmax.correction, mixed, channels, count);
    }

    private void transposeValues(int count) {
        int step = valueStrides.rowStep();
        for (int key = 0; key < count; key++) {
            for (int c = 0; c < channels; c++) {
                transposedValues[c * step + key] = values[key * valueStep + c];
            }
        }
    }

    private void loadQueries(Call call, QueryTile tile, int rows) {
        for (int row = 0; row < rows; row += PANEL) {
            Panel panel = panels[row / PANEL];
            Arrays.fill(panel.queries, 0);
            Arrays.fill(panel.out, 0);
            panel.softmax.reset();
        }
        for (int row = 0; row < rows; row++) {
            copier.readQuery(call, tile, row, output.row, 0);
            float[] transposed = panels[row / PANEL].queries;
            for (int i = 0; i < heads.dim(); i++) {
                transposed[i * PANEL + row % PANEL] = output.row[i];
            }
        }
    }
}
