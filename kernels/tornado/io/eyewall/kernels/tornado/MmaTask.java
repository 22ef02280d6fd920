package io.eyewall.kernels.tornado;

import static io.eyewall.kernels.tornado.Fragments.FLOATS;
import static io.eyewall.kernels.tornado.Fragments.HEADER;
import static io.eyewall.kernels.tornado.Fragments.SIDE;
import static io.eyewall.kernels.tornado.Fragments.WARP;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.plan.Tile;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/**
 * Prefill and decode on tensor cores, for F16 and BF16 on the CUDA back end. Warps share out both products in {@link Strip}s,
 * and the softmax between them runs on a tile in local memory. A product can only be read through local memory too, so P V stays
 * in its strips from block to block, until a row's maximum leaps.
 *
 * <p>It computes Sᵀ = K Qᵀ, so that only Q is transposed, and that once. Each slice of 16 channels has the first halves of
 * its four quads and then their second halves, which leaves each thread whole quads of the output.
 */
public final class MmaTask {
    /** Added to a slice of keys and to a row of scores, to spread them over the banks. */
    private static final int PAD = 4;

    /** How far a score may exceed the one that weights are relative to. F16 holds weights up to e¹¹. */
    private static final float LEAP = 8;

    /** The strips of P V that last from block to block. */
    private static final int KEPT = 4;

    private final Form form;
    private final int thread;
    private final int warp;
    private final int warps;
    private final int lane;

    /** The patches across the tile's rows. */
    private final int bands;

    /** Between the slices of K or V, and between the keys of Sᵀ. */
    private final int sliceStep;

    private final int scoreStep;

    /** A team of threads fetches a row of K or V together, a quad each, and takes some turns to a block. */
    private final int loaders;

    private final int teams;
    private final int turns;

    /** The thread's keys of its {@link Row}. */
    private final float[] scores;

    /** The warp's strips of P V. */
    private final int strips;

    /** What they held when they were last emptied: for each patch, a quad of each of two rows. */
    private final float[] output;

    /** A zero that the compiler cannot know. Indexed by it, the output, which is seldom needed, stays out of the registers. */
    private final int unknown;

    private final float[] four = new float[4];

    private MmaTask(Form form, int thread, int unknown) {
        this.form = form;
        this.thread = thread;
        warp = thread / WARP;
        warps = form.threads / WARP;
        lane = thread % WARP;
        bands = form.rows / SIDE;
        sliceStep = 8 * form.keys + PAD;
        scoreStep = form.rows + 2 * PAD;
        loaders = loaders(form.quads, form.valueQuads);
        teams = form.threads / loaders;
        turns = form.keys / teams;
        scores = new float[form.keys * form.rows / form.threads];
        strips = ownStrips(form.rows, form.valueQuads, form.threads);
        output = new float[16 * strips];
        this.unknown = unknown;
    }

    /** Whether the kernel can divide this tile among its threads. */
    public static boolean accepts(Tile tile, int valueQuads) {
        int threads = tile.threads();
        return threads % WARP == 0
                && tile.rows() % SIDE == 0
                && tile.keys() % SIDE == 0
                && tile.keys() <= threads
                && threads % tile.rows() == 0
                && tile.keys() * SIDE % threads == 0
                && tile.keys() * tile.rows() % (8 * threads) == 0
                && 16 * ownStrips(tile.rows(), valueQuads, threads) <= Sums.MOST + 8;
    }

    public static int localBytes(Tile tile, int quads, int valueQuads) {
        int rows = tile.rows();
        int keys = tile.keys();
        int words = 8 * rows * slices(quads)
                + (8 * keys + PAD) * stageSlices(quads, valueQuads)
                + tileFloats(rows, keys, tile.threads())
                + keys * rows / 2
                + FLOATS
                + tile.threads()
                + 2 * rows
                + keys;
        return words * Integer.BYTES;
    }

    public static void attend(
            KernelContext context,
            LongArray q,
            LongArray k,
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
        MmaTask task = new MmaTask(form, thread, min(item.blocks, 0));
        Row row = new Row(form, item, thread, HEADER, task.scoreStep, true);
        Steps steps = new Steps(form, ints, reals, Settings.CODE);
        Softmax softmax = new Softmax(form, row, LEAP);
        Strip a = new Strip(context);
        Strip b = new Strip(context);
        Strip c = new Strip(context);
        Strip d = new Strip(context);
        Stored queries = Stored.ofQueries(form, q, ints, reals, 2, 1);
        Stored keys = Stored.ofKeys(form, k, ints, reals, task.turns, task.ownQuads(form.quads));
        Stored values = Stored.ofValues(form, v, ints, reals, task.turns, task.ownQuads(form.valueQuads));

        int[] transposed = Local.ints(context, 8 * form.rows * slices(form.quads)); // Qᵀ
        int[] stage = Local.ints(context, task.sliceStep * stageSlices(form.quads, form.valueQuads)); // K, then V
        int[] weights = Local.ints(context, form.keys * form.rows / 2);
        float[] tile = Local.floats(context, tileFloats(form.rows, form.keys, form.threads)); // Sᵀ, then strips of P V
        float[] shares = Local.floats(context, form.threads);
        float[] factors = Local.floats(context, form.rows);
        int[] rowAt = Local.ints(context, form.rows);
        int[] keyAt = Local.ints(context, form.keys);

        int[] zeros = Local.ints(context, FLOATS);

        for (int i = thread; i < FLOATS; i += form.threads) {
            zeros[i] = 0;
        }
        item.findQueries(row, rowAt);
        item.findKeys(0, thread, keyAt, 0);
        task.clearOutput();
        context.localBarrier();
        if (item.blocks > 0) {
            task.fetchBlock(keys, keyAt);
            task.fetchBlock(values, keyAt);
        }
        for (int pair = thread; pair < 2 * form.rows * slices(form.quads); pair += form.threads) {
            task.fetchQueries(queries, rowAt, pair);
            task.storeQueries(queries, pair, transposed);
        }

        // Each block's K and V were fetched a block earlier, and wait in registers.
        for (int number = 0; number < item.blocks; number++) {
            Block block = item.block(number);
            context.localBarrier();
            item.findKeys(number + 1, thread, keyAt, 0);

            // Sᵀ = K Qᵀ
            task.storeBlock(keys, stage, 8, 4);
            context.localBarrier();
            if (number + 1 < item.blocks) {
                task.fetchBlock(keys, keyAt);
            }
            task.multiplyKeys(context, stage, transposed, tile);
            context.localBarrier();
            task.storeBlock(values, stage, 4, 4 * form.keys);
            if (number + 1 < item.blocks) {
                task.fetchBlock(values, keyAt);
            }

            // P = exp(steps(scale S) − max)
            int stepped = steps.any();
            float scale = reals.get(Settings.SCALE);
            for (int n = 0; n < stepped * row.keys; n++) {
                float score = steps.begin(tile[row.at(n)] * scale + row.item.shift(row), row.place(block, n));
                tile[row.at(n)] = steps.finish(score, block);
            }
            task.offerScores(softmax, row, block, stepped == 1 ? 1f : scale, tile, shares);
            context.localBarrier();
            softmax.raise(shares, factors);
            task.weighScores(softmax, row, weights);
            task.dropWeights(steps, row, block, weights);
            context.localBarrier();

            // O = correction O + P V
            if (task.anyLeapt(context, factors)) {
                task.empty(context, a, 0, tile, factors, true);
                task.empty(context, b, 1, tile, factors, true);
                task.empty(context, c, 2, tile, factors, true);
                task.empty(context, d, 3, tile, factors, true);
            } else {
                HalfFloat[] left = context.mmaLoadA(zeros, SIDE, 0);
                HalfFloat[] right = context.mmaLoadB(zeros, SIDE, 0);
                task.keep(context, a, 0, left, right);
                task.keep(context, b, 1, left, right);
                task.keep(context, c, 2, left, right);
                task.keep(context, d, 3, left, right);
            }
            task.multiplyValues(context, a, 0, weights, stage);
            task.multiplyValues(context, b, 1, weights, stage);
            task.multiplyValues(context, c, 2, weights, stage);
            task.multiplyValues(context, d, 3, weights, stage);
            for (int i = KEPT; i < task.strips; i++) {
                Strip passing = new Strip(context);
                task.empty(context, passing, i, tile, factors, true);
                task.multiplyValues(context, passing, i, weights, stage);
                task.empty(context, passing, i, tile, factors, false);
            }
        }
        task.empty(context, a, 0, tile, factors, false);
        task.empty(context, b, 1, tile, factors, false);
        task.empty(context, c, 2, tile, factors, false);
        task.empty(context, d, 3, tile, factors, false);

        Results results = new Results(form, row, out, lse, partials);
        softmax.shareSum(shares);
        context.localBarrier();
        results.findRows(rowAt);
        results.finishRows(softmax, shares, rowAt, factors);
        context.localBarrier();
        for (int i = 0; i < 4 * task.strips; i++) {
            results.write(task.quad(i), task.rowOf(i), task.quadOf(i), rowAt, factors);
        }
    }

    /** A pair is the same quad of two rows. */
    private void fetchQueries(Stored queries, int[] rowAt, int pair) {
        int padded = 4 * slices(form.quads);
        for (int slot = 0; slot < 2; slot++) {
            queries.fetchWord(slot, rowAt[pair / padded * 2 + slot], pair % padded);
        }
    }

    private void storeQueries(Stored queries, int pair, int[] transposed) {
        int padded = 4 * slices(form.quads);
        int quad = pair % padded;
        int row = pair / padded * 2;
        for (int c = 0; c < 4; c++) {
            int channel = quad / 4 * SIDE + c / 2 * 8 + quad % 4 * 2 + c % 2;
            int both = ((int) (queries.word(0) >> (16 * c)) & 0xFFFF) | ((int) (queries.word(1) >> (16 * c)) << 16);
            transposed[4 * (row / 8 * 4 * padded + channel) + row % 8 / 2] = quad < form.quads ? both : 0;
        }
    }

    private void fetchBlock(Stored rows, int[] keyAt) {
        for (int slot = 0; slot < rows.slots; slot++) {
            rows.fetchWord(
                    slot, keyAt[slot % turns * teams + thread / loaders], slot / turns * loaders + thread % loaders);
        }
    }

    /** Within a slice, keys are {@code keyStep} ints apart, and the halves of a quad {@code halfStep}. */
    private void storeBlock(Stored rows, int[] stage, int keyStep, int halfStep) {
        int loader = thread % loaders;
        int first = loader / 4 * sliceStep + thread / loaders * keyStep + loader % 4;
        for (int slot = 0; slot < rows.slots; slot++) {
            int at = first + (slot / turns * loaders / 4 * sliceStep + slot % turns * teams * keyStep);
            stage[at] = (int) rows.word(slot);
            stage[at + halfStep] = (int) (rows.word(slot) >> 32);
        }
    }

    private void multiplyKeys(KernelContext context, int[] keys, int[] queries, float[] tile) {
        int slices = slices(form.quads);
        int patches = bands % 2 == 0 && form.keys / SIDE * bands % (2 * warps) == 0 ? 2 : 1; // in a strip
        for (int i = 0; i < form.keys / SIDE * bands / warps / patches; i++) {
            int firstKey = (i * warps + warp) * patches / bands * SIDE;
            int firstRow = (i * warps + warp) * patches % bands * SIDE;
            Strip strip = new Strip(context);
            for (int slice = 0; slice < slices; slice++) {
                strip.add(
                        context,
                        form.format,
                        keys,
                        4 * (slice * sliceStep + 8 * firstKey),
                        queries,
                        32 * firstRow * slices + 256 * slice,
                        256 * slices,
                        512 * slices,
                        patches);
            }
            strip.store(context, tile, firstKey, firstRow, 0, 8, scoreStep, patches);
        }
    }

    /** As {@link Softmax#offerAll}, but the scores stay in registers. */
    private void offerScores(Softmax softmax, Row row, Block block, float scale, float[] tile, float[] shares) {
        int first = row.firstVisible(block) - row.key(0);
        int last = row.lastVisible(block) - row.key(0);
        float largest = softmax.highest;
        for (int n = 0; n < row.keys; n++) {
            scores[n] = softmax.windowed(tile[row.at(n)] * scale, n, first, last);
            largest = max(largest, scores[n]);
        }
        softmax.offer(largest, shares);
    }

    private void weighScores(Softmax softmax, Row row, int[] weights) {
        for (int n = 0; n < row.keys; n += 2) {
            float low = softmax.weigh(scores[n]);
            float high = softmax.weigh(scores[n + 1]);
            weights[weightAt(row, n)] = Fragments.pack(low, high, form.format);
        }
    }

    private void dropWeights(Steps steps, Row row, Block block, int[] weights) {
        for (int n = 0; n < steps.drops() * row.keys; n++) {
            int dropped = (row.keeps(steps, block, n) - 1) & (0xFFFF << (16 * (n & 1)));
            weights[weightAt(row, n)] &= ~dropped;
        }
    }

    /** The same in every lane. */
    private boolean anyLeapt(KernelContext context, float[] factors) {
        float leaps = 0f;
        for (int r = 0; r < form.rows; r += WARP) {
            leaps += factors[min(r + lane, form.rows - 1)] == 1f ? 0f : 1f;
        }
        return context.simdSum(leaps) > 0f;
    }

    private void keep(KernelContext context, Strip strip, int i, HalfFloat[] left, HalfFloat[] right) {
        if (i < strips) {
            strip.addZeros(context, form.format, left, right);
        }
    }

    private void multiplyValues(KernelContext context, Strip strip, int i, int[] weights, int[] values) {
        int slice = min(firstSlice(i), (slices(form.valueQuads) - 1) / 2 * 2);
        for (int key = 0; key < (i < strips ? form.keys : 0); key += SIDE) {
            strip.add(
                    context,
                    form.format,
                    weights,
                    2 * key * form.rows + 32 * firstRow(i),
                    values,
                    4 * (slice * sliceStep + 4 * key),
                    16 * form.keys,
                    4 * sliceStep,
                    2);
        }
    }

    /** Adds the warp's {@code i}th strip to the output, and if it {@code corrects}, multiplies that by each row's factor. */
    private void empty(KernelContext context, Strip strip, int i, float[] tile, float[] factors, boolean corrects) {
        if (i < strips) {
            // A thread reads back only what it stored itself, so this needs no barrier.
            strip.store(context, tile, 4 * SIDE * warp, 0, SIDE, 0, 8, 2);
            strip.clear(context);
            for (int c = 0; c < 16; c++) {
                float product = tile[
                        HEADER
                                + (4 * warp + c / 8 * 2 + c / 2 % 2) * FLOATS
                                + c / 4 % 2 * (FLOATS / 2)
                                + 2 * lane
                                + c % 2];
                float correction = corrects ? factors[firstRow(i) + c / 4 % 2 * 8 + lane / 4] : 1f;
                output[unknown + 16 * i + c] = (output[unknown + 16 * i + c] + product) * correction;
            }
        }
    }

    private void clearOutput() {
        for (int i = 0; i < 16 * strips; i++) {
            output[unknown + i] = 0f;
        }
    }

    private float[] quad(int i) {
        for (int c = 0; c < 4; c++) {
            four[c] = output[unknown + 4 * i + c];
        }
        return four;
    }

    /** Of the warp's {@code i}th strip of P V. They are counted band by band. */
    private int firstRow(int i) {
        return (i * warps + warp) % bands * SIDE;
    }

    private int firstSlice(int i) {
        return (i * warps + warp) / bands * 2;
    }

    /** The row of the output's {@code i}th quad. */
    private int rowOf(int i) {
        return firstRow(i / 4) + i % 2 * 8 + lane / 4;
    }

    /** Which quad of its row that is. */
    private int quadOf(int i) {
        return (firstSlice(i / 4) + i / 2 % 2) * 4 + lane % 4;
    }

    /** The int with the weight of the row's {@code n}th key, and its neighbour's. */
    private int weightAt(Row row, int n) {
        int key = row.key(n);
        return 8 * (key / SIDE * form.rows + row.number) + key % SIDE / 2;
    }

    private int ownQuads(int quads) {
        return (quads + loaders - 1) / loaders;
    }

    private static int slices(int quads) {
        return (quads + 3) / 4;
    }

    private static int ownStrips(int rows, int valueQuads, int threads) {
        return (rows / SIDE * ((slices(valueQuads) + 1) / 2) * WARP + threads - 1) / threads;
    }

    private static int tileFloats(int rows, int keys, int threads) {
        return HEADER + Math.max(keys * (rows + 2 * PAD), threads / WARP * 4 * FLOATS);
    }

    private static int loaders(int quads, int valueQuads) {
        return Math.min(quads, valueQuads) > SIDE ? WARP : SIDE;
    }

    private static int stageSlices(int quads, int valueQuads) {
        int loaders = loaders(quads, valueQuads);
        return (Math.max(quads, valueQuads) + loaders - 1) / loaders * loaders / 4;
    }
}
