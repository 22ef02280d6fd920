package io.eyewall.kernels.tornado;

import static io.eyewall.internal.plan.WorkTable.ADDS_SINK;
import static io.eyewall.internal.plan.WorkTable.SLOT;
import static uk.ac.manchester.tornado.api.math.TornadoMath.exp;
import static uk.ac.manchester.tornado.api.math.TornadoMath.log;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.plan.WorkItem;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** The end of every forward kernel. An item writes to out and lse, or if its keys were split, to a slot for {@link MergeTask}. */
final class Results {
    /** In place of an index, for a row that is no query. */
    private static final int NOWHERE = -1;

    private final Form form;
    private final Row row;
    private final Item item;
    private final LongArray out;
    private final FloatArray lse;
    private final FloatArray partials;

    Results(Form form, Row row, LongArray out, FloatArray lse, FloatArray partials) {
        this.form = form;
        this.row = row;
        this.out = out;
        this.lse = lse;
        this.partials = partials;
        item = row.item;
    }

    /** Changes each row's index in q to where its result goes: a row of out, or a float of the partial results. */
    void findRows(int[] rowAt) {
        if (row.part == 0) {
            int slot = item.get(SLOT);
            int at = slot == WorkItem.DIRECT
                    ? rowAt[row.number]
                    : partialAt(item.ints, slot + row.token, row.head, form.valueQuads);
            rowAt[row.number] = item.isLive(row.number) ? at : NOWHERE;
        }
    }

    /** Adds the sink, writes the lse or the end of the partial result, and leaves in {@code factors} what the output needs. */
    void finishRows(Softmax softmax, float[] shares, int[] rowAt, float[] factors) {
        int at = row.part == 0 ? rowAt[row.number] : NOWHERE;
        if (at != NOWHERE) {
            float sink = item.reals.get(
                    item.get(ADDS_SINK) == 1 ? Settings.PER_HEAD + 2 * row.head + 1 : Settings.MINUS_INFINITY);
            float ofKeys = softmax.highest + (float) (1 - item.ints.get(Settings.HAS_STEPS)) * item.shift(row);
            float highest = max(ofKeys, sink);
            float shift = Softmax.shift(highest, item.reals.get(Settings.MINUS_INFINITY));
            float correction = exp(ofKeys - shift);
            float total = softmax.total(shares) * correction + exp(sink - shift);
            float divisor = 1f;
            if (item.get(SLOT) == WorkItem.DIRECT) {
                lse.set(at, shift + log(total));
                divisor = total;
            } else {
                partials.set(at + 4 * form.valueQuads, highest);
                partials.set(at + 4 * form.valueQuads + 1, total);
            }
            factors[row.number] = total == 0f ? 0f : item.reals.get(Settings.GAIN) * correction / divisor;
        }
    }

    /** Writes a quad of any row, a barrier after {@link #finishRows}. It may lie past the item's rows or the head's channels. */
    void write(float[] four, int tileRow, int quad, int[] rowAt, float[] factors) {
        int at = rowAt[tileRow];
        if (min(at, form.valueQuads - 1 - quad) >= 0) {
            for (int c = 0; c < 4; c++) {
                four[c] *= factors[tileRow];
            }
            if (item.get(SLOT) == WorkItem.DIRECT) {
                Floats.write(out, at * form.valueQuads + quad, four, item.reals, form.format);
            } else {
                for (int c = 0; c < 4; c++) {
                    partials.set(at + 4 * quad + c, four[c]);
                }
            }
        }
    }

    /** As {@code Schedule.partialFloats} lays them out. */
    static int partialAt(IntArray ints, int slot, int head, int valueQuads) {
        return (slot * ints.get(Settings.QUERY_HEADS) + head) * 4 * (valueQuads + 1);
    }
}
