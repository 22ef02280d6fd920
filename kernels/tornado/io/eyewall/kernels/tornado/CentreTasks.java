package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.abs;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.problem.Centring;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** The two kernels of a {@link Centring}. */
public final class CentreTasks {
    // In ints: the Strides of keys or queries in words, and of centres and shifts in floats.
    public static final int FROM = 0;
    public static final int CENTRES = FROM + Strides.INTS;
    public static final int SHIFTS = CENTRES + Strides.INTS;
    public static final int HEADS = SHIFTS + Strides.INTS;
    public static final int CHANNELS = HEADS + 1;

    /** The query heads to a centre. */
    public static final int GROUP = CHANNELS + 1;

    /** As a constant bound, it would be unrolled. */
    public static final int SAMPLES = GROUP + 1;

    public static final int INTS = SAMPLES + 1;

    /** In reals. */
    public static final int FACTOR = SmallFloats.TABLES;

    private CentreTasks() {}

    /** A thread takes one channel of one head of a sample. */
    public static void find(
            KernelContext context,
            LongArray keys,
            FloatArray centres,
            IntArray table,
            IntArray ints,
            FloatArray reals,
            int format) {
        float[] values = new float[Centring.SAMPLES];
        int channels = ints.get(CHANNELS);
        int channel = context.globalIdx % channels;
        int head = context.globalIdx / channels % ints.get(HEADS);
        int index = context.globalIdx / channels / ints.get(HEADS);
        if (index < table.get(Centring.SAMPLE_COUNT)) {
            int sample = table.get(Centring.FIRST_SAMPLE) + index * Centring.SAMPLE_WORDS;
            int count = ints.get(SAMPLES);
            float spoilt = 0f;
            for (int i = 0; i < count; i++) {
                values[i] = Floats.readAt(keys, row(table, sample, i, ints, FROM, head), channel, reals, format);
                spoilt += 0f * values[i];
            }
            sort(values, count);
            float median = values[Centring.SAMPLES / 2];
            int needed = table.get(sample + Centring.IS_SHORT) * channels;
            int last = row(table, sample, 0, ints, FROM, head);
            int small = 0;
            for (int c = 0; c < needed; c++) {
                float magnitude = abs(Floats.readAt(keys, last, c, reals, format));
                small += max(abs(median) - magnitude * Centring.STANDING_OUT, 0f) > 0f ? 1 : 0;
            }
            int refusals = Floats.isNan(spoilt)
                    + (max(values[0], -values[Centring.SAMPLES - 1]) > 0f ? 0 : 1)
                    + ((table.get(Centring.MOVING + (channel >> 5)) >> (channel & 31)) & 1)
                    + max(3 * needed - 4 * small, 0);
            centres.set(centre(table, sample, ints, head) + channel, refusals == 0 ? median : 0f);
        }
    }

    /** A thread takes one head of a query. */
    public static void shift(
            KernelContext context,
            LongArray q,
            FloatArray centres,
            FloatArray shifts,
            IntArray table,
            IntArray ints,
            FloatArray reals,
            int format) {
        int head = context.globalIdx % ints.get(HEADS);
        int index = context.globalIdx / ints.get(HEADS);
        if (index < table.get(Centring.QUERY_COUNT)) {
            int query = Centring.FIRST_QUERY + index * Centring.QUERY_WORDS;
            int from = row(table, query, 0, ints, FROM, head);
            int centre = centre(table, query, ints, head / ints.get(GROUP));
            float product = 0f;
            for (int c = 0; c < ints.get(CHANNELS); c++) {
                product += Floats.readAt(q, from, c, reals, format) * centres.get(centre + c);
            }
            shifts.set(row(table, query, 0, ints, SHIFTS, head), product * reals.get(FACTOR));
        }
    }

    private static void sort(float[] values, int count) {
        for (int i = 0; i < count; i++) {
            for (int j = i + 1; j < count; j++) {
                float first = values[i];
                float second = values[j];
                values[i] = min(first, second);
                values[j] = max(first, second);
            }
        }
    }

    private static int row(IntArray table, int entry, int place, IntArray ints, int strides, int head) {
        int at = entry + Centring.PLACES + 2 * place;
        return Strides.find(ints, strides, table.get(at), table.get(at + 1), head);
    }

    private static int centre(IntArray table, int entry, IntArray ints, int head) {
        return Strides.find(ints, CENTRES, table.get(entry + Centring.CENTRE), 0, head);
    }
}
