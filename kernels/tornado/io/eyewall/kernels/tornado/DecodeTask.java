package io.eyewall.kernels.tornado;

import io.eyewall.internal.plan.Tile;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/**
 * Attention for a few rows, which memory bounds, so K and V go straight to registers. Threads form teams of {@link
 * #LANES}: a team takes a key at a time, and each of its lanes owns some channels of every row.
 */
public final class DecodeTask {
    private static final int LANES = 16;

    private final Form form;
    private final int thread;
    private final int lane;
    private final int team;
    private final int teams;

    /** A team's keys in each block. */
    private final int turns;

    /** A lane's channels of Q and K, and of V and O. */
    private final int depth;

    private final int channels;

    /** The lane's channels of every row: of scale Q, and of O over the team's keys. */
    private final float[] scaled;

    private final Sums output;
    private final float[] dots;
    private final float[] four = new float[4];

    private DecodeTask(Form form, int thread) {
        this.form = form;
        this.thread = thread;
        lane = thread % LANES;
        team = thread / LANES;
        teams = form.threads / LANES;
        turns = form.keys / teams;
        depth = (form.quads + LANES - 1) / LANES * 4;
        channels = (form.valueQuads + LANES - 1) / LANES * 4;
        scaled = new float[form.rows * depth];
        output = new Sums(form.rows * channels);
        dots = new float[form.rows];
    }

    /** Whether the kernel can divide this tile among its threads. */
    public static boolean accepts(Tile tile) {
        int threads = tile.threads();
        return threads % LANES == 0
                && threads % tile.rows() == 0
                && tile.keys() <= threads
                && tile.keys() % (threads / LANES) == 0
                && tile.keys() * tile.rows() % threads == 0;
    }

    /** With any format of keys. */
    public static int localBytes(Tile tile, int valueQuads) {
        int scores = tile.keys() * tile.rows();
        int floats = Math.max(scores * (LANES + 1), tile.threads() * tile.rows() * 4 * Math.ceilDiv(valueQuads, LANES))
                + scores
                + Stored.units(SmallFloats.E4M3)
                + tile.threads()
                + 2 * tile.rows()
                + 2 * tile.keys();
        return floats * Float.BYTES;
    }

    /**
     * {@code halves} is K again, for {@link Form#halfKeys}. Halves need no arithmetic but come one to a load, so V stays in
     * words: that shares the work between the two kinds of unit.
     */
    public static void decode(
            KernelContext context,
            LongArray q,
            LongArray k,
            HalfFloatArray halves,
            LongArray v,
            LongArray out,
            FloatArray lse,
            FloatArray partials,
            IntArray table,
            IntArray ints,
            FloatArray reals,
            long data,
            long work) {
        int thread = context.localIdx;
        Form form = new Form(data, work);
        Item item = new Item(form, context.groupIdx, table, ints, reals);
        DecodeTask task = new DecodeTask(form, thread);
        Row row = new Row(form, item, thread, 0, form.rows, false);
        Steps steps = new Steps(form, ints, reals, Settings.CODE);
        Softmax softmax = new Softmax(form, row, 0f);
        Stored queries = Stored.ofQueries(form, q, ints, reals, form.rows, task.depth / 4);
        Stored keys = Stored.ofKeys(form, k, ints, reals, task.turns, task.depth / 4);
        Stored values = Stored.ofValues(form, v, ints, reals, task.turns, task.channels / 4);

        float[] pieces = Local.floats(context, task.pieceFloats()); // each lane's of S, then each team's of O
        float[] tile = Local.floats(context, form.keys * form.rows); // Sᵀ, then Pᵀ
        float[] units = Local.floats(context, Stored.units(form.keyFormat));
        float[] shares = Local.floats(context, form.threads);
        float[] factors = Local.floats(context, form.rows);
        int[] rowAt = Local.ints(context, form.rows);
        int[] keyAt = Local.ints(context, 2 * form.keys); // this block's and the next's, which saves a barrier

        Stored.fillUnits(form, thread, reals, units);
        item.findQueries(row, rowAt);
        item.findKeys(0, thread, keyAt, 0);
        context.localBarrier();
        task.fetchQueries(queries, rowAt);
        task.scaleQueries(queries, units, reals.get(Settings.SCALE));
        task.output.clear();

        for (int number = 0; number < item.blocks; number++) {
            Block block = item.block(number);
            int current = (number & 1) * form.keys;

            // S = scale Q Kᵀ. V arrives during the softmax.
            task.fetchBlock(keys, halves, keyAt, current);
            task.multiplyKeys(keys, units, pieces);
            task.fetchBlock(values, halves, keyAt, current);
            context.localBarrier();
            item.findKeys(number + 1, thread, keyAt, form.keys - current);
            sumPieces(row, pieces, tile);

            // P = exp(steps(S) − max)
            for (int n = 0; n < steps.any() * row.keys; n++) {
                float score = steps.begin(tile[row.at(n)] + item.shift(row), row.place(block, n));
                tile[row.at(n)] = steps.finish(score, block);
            }
            softmax.offerAll(block, tile, shares);
            context.localBarrier();
            softmax.raise(shares, factors);
            softmax.weighAll(block, steps, tile);
            context.localBarrier();

            // O = correction O + P V
            task.correctOutput(factors);
            task.multiplyValues(values, units, tile);
        }

        Results results = new Results(form, row, out, lse, partials);
        context.localBarrier();
        softmax.shareSum(shares);
        task.shareOutput(pieces);
        context.localBarrier();
        results.findRows(rowAt);
        results.finishRows(softmax, shares, rowAt, factors);
        context.localBarrier();
        for (int i = thread; i < form.rows * form.valueQuads; i += form.threads) {
            int r = i / form.valueQuads;
            int quad = i % form.valueQuads;
            results.write(task.sumTeams(pieces, r, quad), r, quad, rowAt, factors);
        }
    }

    private int pieceFloats() {
        return Math.max(form.keys * form.rows * (LANES + 1), form.threads * output.length);
    }

    private void fetchQueries(Stored queries, int[] rowAt) {
        for (int slot = 0; slot < queries.slots; slot++) {
            queries.fetch(slot, rowAt[slot / queries.slotsInRow], slot % queries.slotsInRow * LANES + lane);
        }
    }

    /** With zeros past the head's last channel. */
    private void scaleQueries(Stored queries, float[] units, float scale) {
        for (int r = 0; r < form.rows; r++) {
            for (int c = 0; c < depth; c++) {
                int quad = (c >> 2) * LANES + lane;
                scaled[r * depth + c] = queries.value(r * depth + c, units) * (quad < form.quads ? scale : 0f);
            }
        }
    }

    /** The lane's quads of the team's keys. */
    private void fetchBlock(Stored rows, HalfFloatArray halves, int[] keyAt, int first) {
        int own = rows.slotsInRow;
        for (int slot = 0; slot < rows.slots; slot++) {
            rows.fetch(halves, slot, keyAt[first + slot / own * teams + team], slot % own * LANES + lane);
        }
    }

    private void multiplyKeys(Stored keys, float[] units, float[] pieces) {
        for (int turn = 0; turn < turns; turn++) {
            int key = turn * teams + team;
            for (int r = 0; r < form.rows; r++) {
                dots[r] = 0f;
            }
            for (int c = 0; c < depth; c++) {
                float channel = keys.value(turn * depth + c, units);
                for (int r = 0; r < form.rows; r++) {
                    dots[r] += scaled[r * depth + c] * channel;
                }
            }
            for (int r = 0; r < form.rows; r++) {
                pieces[(key * form.rows + r) * (LANES + 1) + lane] = dots[r];
            }
        }
    }

    private static void sumPieces(Row row, float[] pieces, float[] scores) {
        for (int n = 0; n < row.keys; n++) {
            int at = row.at(n);
            float score = 0f;
            for (int piece = 0; piece < LANES; piece++) {
                score += pieces[at * (LANES + 1) + piece];
            }
            scores[at] = score;
        }
    }

    private void correctOutput(float[] factors) {
        for (int r = 0; r < form.rows; r++) {
            for (int c = 0; c < channels; c++) {
                output.values[r * channels + c] *= factors[r];
            }
        }
    }

    private void multiplyValues(Stored values, float[] units, float[] weights) {
        for (int turn = 0; turn < turns; turn++) {
            int key = turn * teams + team;
            for (int c = 0; c < channels; c++) {
                float channel = values.value(turn * channels + c, units);
                for (int r = 0; r < form.rows; r++) {
                    output.values[r * channels + c] += weights[key * form.rows + r] * channel;
                }
            }
        }
    }

    private void shareOutput(float[] pieces) {
        for (int i = 0; i < output.length; i++) {
            pieces[i * form.threads + thread] = output.values[i];
        }
    }

    private float[] sumTeams(float[] pieces, int row, int quad) {
        for (int c = 0; c < 4; c++) {
            int first = (row * channels + quad / LANES * 4 + c) * form.threads + quad % LANES;
            float total = 0f;
            for (int other = 0; other < teams; other++) {
                total += pieces[first + other * LANES];
            }
            four[c] = total;
        }
        return four;
    }
}
