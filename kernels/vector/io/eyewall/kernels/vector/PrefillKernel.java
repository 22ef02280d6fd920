package io.eyewall.kernels.vector;

import static io.eyewall.kernels.vector.TileMath.PANEL;

import io.eyewall.internal.plan.KeyBlocks;
import io.eyewall.internal.plan.QueryTile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkItem;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Scoring;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/**
 * Attention for many queries, computed transposed so that vector lanes are queries: {@code Sᵀ = K Qᵀ} and {@code Oᵀ +=
 * Vᵀ Pᵀ}. K and V are then used as they lie, and the softmax needs no sum across lanes. One instance serves one thread.
 */
public final class PrefillKernel {
    private final TileMath math = TileMath.BEST;
    private final Heads heads;
    private final BlockReader reader;
    private final StreamedBlock keys;
    private final StreamedBlock values;
    private final float[] scores;
    private final Panel[] panels;
    private final RowCopier copier = new RowCopier();
    private final ScoreLines steps = new ScoreLines();
    private final Output output = new Output();

    /** {@link TileMath#PANEL} rows of the tile. Panels take turns with each block of keys while it is in cache. */
    private final class Panel {
        final float[] queries = new float[heads.dim() * PANEL];
        final float[] out = values.newSums();
        final SoftmaxState softmax = new SoftmaxState(PANEL);
    }

    public PrefillKernel(Heads heads, Tile tile) {
        this.heads = heads;
        reader = new BlockReader(tile.keys());
        keys = new StreamedBlock(tile.keys(), heads.dim(), heads.isLatent() ? heads.valueDim() : 0);
        values = heads.isLatent() ? keys : new StreamedBlock(tile.keys(), heads.valueDim(), heads.valueDim());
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
            reader.findKeys(call.problem().layout(), tile, IntUnaryOperator.identity(), first, count);
            keys.load(reader, call.operands().k());
            if (!heads.isLatent()) {
                values.load(reader, call.operands().v());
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
        keys.multiply(panel.queries, scores, count);
        for (int row = 0; call.shiftsFirst() && row < rows; row++) {
            call.addShift(tile, firstRow + row, scores, row, PANEL, count);
        }
        if (scoring.softcap() > 0) {
            math.softcap(scores, count * PANEL, scoring.softcap());
        }
        if (ScoreLines.needed(call.problem(), item, block, firstToken, lastToken, count)) {
            steps.line.alongRows(tile, pack, firstRow, rows);
            for (int key = 0; key < count; key += Line.PANEL_ROWS) {
                steps.line.takePanelRows(steps.line.key, firstKey + key, count - key, rows);
                steps.apply(call, item, block, scores, key * PANEL);
            }
        }
        math.absorbColumns(scores, count, panel.softmax);
        if (scoring.dropout().isOn()) {
            steps.line.alongRows(tile, pack, firstRow, rows);
            for (int key = 0; key < count; key += Line.PANEL_ROWS) {
                steps.line.takePanelRows(steps.line.key, firstKey + key, count - key, rows);
                steps.drop(scoring.dropout(), tile, scores, key * PANEL);
            }
        }
        call.roundWeights(scores, count * PANEL);
        values.accumulate(panel.out, panel.softmax.correction, scores, count);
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
