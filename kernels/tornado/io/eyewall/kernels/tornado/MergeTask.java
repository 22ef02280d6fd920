package io.eyewall.kernels.tornado;

import static io.eyewall.internal.plan.WorkTable.MERGES;
import static io.eyewall.internal.plan.WorkTable.MERGE_WORDS;
import static io.eyewall.internal.plan.WorkTable.OWN_SLOTS;
import static io.eyewall.internal.plan.WorkTable.SHARED_SLOTS;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** Joins the partial results of split keys, weighing each by {@code exp(lse)}. A thread takes one quad of one row. */
public final class MergeTask {
    private MergeTask() {}

    public static void merge(
            KernelContext context,
            LongArray out,
            FloatArray lse,
            FloatArray partials,
            IntArray table,
            IntArray ints,
            FloatArray reals,
            int format,
            int valueQuads) {
        float[] sums = new float[4];
        int heads = ints.get(Settings.QUERY_HEADS);
        int quad = context.globalIdx % valueQuads;
        int head = context.globalIdx / valueQuads % heads;
        int merge = context.globalIdx / valueQuads / heads;
        if (merge < table.get(MERGES)) {
            int entry = table.get(MERGES + 1) + merge * MERGE_WORDS;
            int parts = table.get(entry + OWN_SLOTS + 2) + table.get(entry + SHARED_SLOTS + 2);
            float max = reals.get(Settings.MINUS_INFINITY);
            for (int part = 0; part < parts; part++) {
                max = TornadoMath.max(
                        max,
                        partials.get(
                                Items.partialAt(ints, slot(table, entry, part), head, valueQuads) + 4 * valueQuads));
            }
            float shift = Items.shift(max, reals);
            float total = 0f;
            for (int c = 0; c < 4; c++) {
                sums[c] = 0f;
            }
            for (int part = 0; part < parts; part++) {
                int at = Items.partialAt(ints, slot(table, entry, part), head, valueQuads);
                float weight = TornadoMath.exp(partials.get(at + 4 * valueQuads) - shift);
                total += weight;
                for (int c = 0; c < 4; c++) {
                    sums[c] += weight * partials.get(at + 4 * quad + c);
                }
            }
            float factor = total == 0f ? 0f : 1f / total;
            for (int c = 0; c < 4; c++) {
                sums[c] *= factor;
            }
            int row = Items.queryIndex(table, entry, ints, 0, head);
            Floats.write(out, row * valueQuads + quad, sums, reals, format);
            if (quad == 0) {
                lse.set(row, shift + TornadoMath.log(total));
            }
        }
    }

    private static int slot(IntArray table, int entry, int part) {
        int own = table.get(entry + OWN_SLOTS + 2);
        int slots = entry + (part < own ? OWN_SLOTS : SHARED_SLOTS);
        return table.get(slots) + (part < own ? part : part - own) * table.get(slots + 1);
    }
}
