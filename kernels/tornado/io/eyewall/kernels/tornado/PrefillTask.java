package io.eyewall.kernels.tornado;

import static io.eyewall.kernels.tornado.Patch.LANES;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.Tile;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/**
 * Tiled attention with an online softmax. A work group takes one item, and each thread keeps a {@link Patch} of both
 * products. Threads meet only at barriers, so nothing depends on a warp's width.
 */
public final class PrefillTask {
    /** Quads of Q and K, and keys of V, in local memory at once. */
    private static final int SLICE_QUADS = 8;

    private static final int VALUE_KEYS = 8;
    private static final int DEPTH = 4 * SLICE_QUADS;

    /** Added to a transposed row, to spread it over the banks. */
    private static final int PAD = 4;

    private final Form form;
    private final int thread;

    /** Between the channels of a slice of Qᵀ or the keys of Sᵀ, and between the channels of a slice of Kᵀ. */
    private final int rowStep;

    private final int keyStep;

    /** Where the slice of Kᵀ starts, after that of Qᵀ. */
    private final int keysAt;

    /** The rows of a slice that the work group fetches at once, a quad to a thread. */
    private final int rowsAtOnce;

    /** Between the keys of a slice of V. */
    private final int width;

    private PrefillTask(Form form, int thread) {
        this.form = form;
        this.thread = thread;
        rowStep = form.rows + PAD;
        keyStep = form.keys + PAD;
        keysAt = DEPTH * rowStep;
        rowsAtOnce = form.threads / SLICE_QUADS;
        width = Patch.width(form.valueQuads);
    }

    /** Whether the kernel can divide this tile among its threads. */
    public static boolean accepts(Tile tile, int valueQuads) {
        int threads = tile.threads();
        return threads % LANES == 0
                && threads % tile.rows() == 0
                && tile.keys() % LANES == 0
                && tile.keys() <= threads
                && Sizes.gcd(tile.rows(), tile.keys()) * SLICE_QUADS % threads == 0
                && tile.rows() * 4 * Sizes.roundUp(valueQuads, LANES) <= threads * Sums.MOST;
    }

    /** With any format of keys. */
    public static int localBytes(Tile tile, int valueQuads) {
        int floats = Math.max(DEPTH * (tile.rows() + tile.keys() + 2 * PAD), tile.keys() * (tile.rows() + PAD))
                + 4 * Sizes.roundUp(VALUE_KEYS * Sizes.roundUp(valueQuads, LANES), tile.threads())
                + Stored.units(SmallFloats.E4M3)
                + tile.threads()
                + 2 * tile.rows()
                + tile.keys();
        return floats * Float.BYTES;
    }

    public static void prefill(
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
        PrefillTask task = new PrefillTask(form, thread);
        Row row = new Row(form, item, thread, 0, task.rowStep, false);
        Steps steps = new Steps(form, ints, reals, Settings.CODE);
        Softmax softmax = new Softmax(form, row, 0f);
        Stored queries = Stored.ofQueries(form, q, ints, reals, form.rows / task.rowsAtOnce, 1);
        Stored keys = Stored.ofKeys(form, k, ints, reals, form.keys / task.rowsAtOnce, 1);
        Stored values = Stored.ofValues(form, v, ints, reals, task.valueSlots(), 1);
        Patch scores = Patch.ofScores(form, thread);
        Patch output = Patch.ofChannels(form, thread, form.valueQuads);

        float[] tile = Local.floats(context, task.tileFloats()); // slices of Qᵀ and Kᵀ, then Sᵀ, then Pᵀ
        float[] valueSlice = Local.floats(context, 4 * values.slots * form.threads);
        float[] units = Local.floats(context, Stored.units(form.keyFormat));
        float[] shares = Local.floats(context, form.threads);
        float[] factors = Local.floats(context, form.rows);
        int[] rowAt = Local.ints(context, form.rows);
        int[] keyAt = Local.ints(context, form.keys);

        Stored.fillUnits(form, thread, reals, units);
        item.findQueries(row, rowAt);
        output.clear();

        for (int number = 0; number < item.blocks; number++) {
            Block block = item.block(number);
            item.findKeys(number, thread, keyAt, 0);
            scores.clear();
            context.localBarrier();

            // S = scale Q Kᵀ
            for (int firstQuad = 0; firstQuad < form.quads; firstQuad += SLICE_QUADS) {
                task.fetchSlice(queries, rowAt, firstQuad);
                task.fetchSlice(keys, keyAt, firstQuad);
                task.storeSlice(queries, units, firstQuad, tile, 0, task.rowStep);
                task.storeSlice(keys, units, firstQuad, tile, task.keysAt, task.keyStep);
                context.localBarrier();
                scores.addProduct(DEPTH, tile, 0, task.rowStep, tile, task.keysAt, task.keyStep);
                context.localBarrier();
            }
            scores.storeTransposed(reals.get(Settings.SCALE), tile, 0, task.rowStep);
            context.localBarrier();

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

            // O = correction O + P V. Each turn fetches the next keys of V while it multiplies the last.
            output.scaleRows(factors);
            for (int next = 0; next <= form.keys; next += VALUE_KEYS) {
                task.fetchValues(values, keyAt, next);
                if (next > 0) {
                    int weightsAt = (next - VALUE_KEYS) * task.rowStep;
                    output.addProduct(VALUE_KEYS, tile, weightsAt, task.rowStep, valueSlice, 0, task.width);
                }
                context.localBarrier();
                task.storeValues(values, units, valueSlice);
                context.localBarrier();
            }
        }

        Results results = new Results(form, row, out, lse, partials);
        softmax.shareSum(shares);
        context.localBarrier();
        results.findRows(rowAt);
        results.finishRows(softmax, shares, rowAt, factors);
        context.localBarrier();
        for (int i = 0; i < output.length / 4; i++) {
            results.write(output.takeQuad(), output.rowOf(i), output.quadOf(i), rowAt, factors);
        }
    }

    private int tileFloats() {
        return Math.max(keysAt + DEPTH * keyStep, form.keys * rowStep);
    }

    private int valueSlots() {
        return (VALUE_KEYS * width / 4 + form.threads - 1) / form.threads;
    }

    private void fetchSlice(Stored rows, int[] rowAt, int firstQuad) {
        for (int slot = 0; slot < rows.slots; slot++) {
            rows.fetch(slot, rowAt[slot * rowsAtOnce + thread / SLICE_QUADS], firstQuad + thread % SLICE_QUADS);
        }
    }

    /** Transposed, with zeros past the head's last channel. */
    private void storeSlice(Stored rows, float[] units, int firstQuad, float[] tile, int at, int step) {
        int quad = thread % SLICE_QUADS;
        float inHead = firstQuad + quad < form.quads ? 1f : 0f;
        for (int i = 0; i < 4 * rows.slots; i++) {
            int channel = 4 * quad + (i & 3);
            int row = (i >> 2) * rowsAtOnce + thread / SLICE_QUADS;
            tile[at + channel * step + row] = rows.value(i, units) * inHead;
        }
    }

    private void fetchValues(Stored values, int[] keyAt, int firstKey) {
        for (int slot = 0; slot < values.slots; slot++) {
            int quad = slot * form.threads + thread; // of the whole slice
            values.fetch(slot, keyAt[min(firstKey + quad / (width / 4), form.keys - 1)], quad % (width / 4));
        }
    }

    private void storeValues(Stored values, float[] units, float[] slice) {
        for (int i = 0; i < 4 * values.slots; i++) {
            slice[4 * ((i >> 2) * form.threads + thread) + (i & 3)] = values.value(i, units);
        }
    }
}
