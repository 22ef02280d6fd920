package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** Quantises rows. A work group takes one head of {@link Coding#BLOCK} moves, and a thread one row. */
public final class EncodeTask {
    // In ints. Loop bounds are here too, as constant ones would be unrolled into minutes of compiling.
    public static final int COUNT = 0;
    public static final int HEADS = 1;
    public static final int CHANNELS = 2;
    public static final int HADAMARD = 3;

    /** How many rows a target's heads are apart. A source's are neighbours. */
    public static final int HEAD_STRIDE = 4;

    /** 1 if a work group's rows share their scale. */
    public static final int SHARES_SCALE = 5;

    /** From here each move has the rows of its first head in the source and the target, negative for none. */
    public static final int MOVES = 6;

    /** In reals: what each channel is multiplied by first, and then the caller's scale for each work group. */
    public static final int FACTORS = SmallFloats.TABLES;

    public static final int GIVEN_SCALES = FACTORS + Sizes.LATENT;

    private EncodeTask() {}

    public static void encode(
            KernelContext context,
            LongArray source,
            LongArray target,
            IntArray ints,
            FloatArray reals,
            int format,
            int quads,
            int codeFormat) {
        float[] inRows = context.allocateFloatLocalArray(Coding.BLOCK);
        float[] row = new float[(quads + 7) / 8 * Coding.CHANNELS];
        int thread = context.localIdx;
        int head = context.groupIdx % ints.get(HEADS);
        int move = context.groupIdx / ints.get(HEADS) * Coding.BLOCK + thread;
        int from = move < ints.get(COUNT) ? ints.get(MOVES + 2 * move) : -1;
        int to = move < ints.get(COUNT) ? ints.get(MOVES + 2 * move + 1) : -1;
        int channels = ints.get(CHANNELS);
        int padded = (channels + Coding.CHANNELS - 1) / Coding.CHANNELS * Coding.CHANNELS;

        for (int c = 0; c < padded; c++) {
            float value = Stored.read(source, max(from, 0) + head, quads, min(c, channels - 1), reals, format);
            row[c] = min(from, channels - 1 - c) < 0 ? 0f : value * reals.get(FACTORS + c);
        }
        for (int level = 0; level < ints.get(HADAMARD); level++) {
            for (int pair = 0; pair < channels / 2; pair++) {
                int c = pair + (pair >> level << level);
                float x = row[c];
                float y = row[c + (1 << level)];
                row[c] = x + y;
                row[c + (1 << level)] = x - y;
            }
        }
        inRows[thread] = largest(row, 0, padded);
        context.localBarrier();

        float largest = inRows[thread];
        float spoilt = 0f * largest;
        for (int i = 0; i < ints.get(SHARES_SCALE) * Coding.BLOCK; i++) {
            largest = max(largest, inRows[i]);
            spoilt += 0f * inRows[i];
        }
        int first = (to + head * ints.get(HEAD_STRIDE)) * Stored.rowWords(quads, codeFormat);
        int scalesAt = first + Stored.codeWords(quads, codeFormat);
        int written = to < 0 ? 0 : padded;
        if (codeFormat == SmallFloats.E2M1) {
            long scales = 0;
            for (int group = 0; group < written / Coding.GROUP; group++) {
                int code = max(
                        1,
                        SmallFloats.encode(
                                largest(row, group * Coding.GROUP, min(padded, (group + 1) * Coding.GROUP)),
                                6f,
                                reals,
                                SmallFloats.E4M3));
                scales = ((group & 7) == 0 ? 0 : scales) + ((long) code << (8 * (group & 7)));
                target.set(scalesAt + (group >> 3), scales);
                target.set(
                        first + group,
                        word(
                                row,
                                group * Coding.GROUP,
                                padded,
                                1f,
                                SmallFloats.decode(code, reals, SmallFloats.E4M3),
                                reals,
                                codeFormat));
            }
        } else {
            float given = reals.get(GIVEN_SCALES + (format == SmallFloats.E4M3 ? context.groupIdx : 0));
            float scale = format == SmallFloats.E4M3
                    ? max(TornadoMath.abs(given), Coding.LEAST_SCALE) + 0f * given
                    : scaleFor(largest);
            float factor = format == SmallFloats.E4M3 ? max(-1f, min(1f, given * (1f / Coding.LEAST_SCALE))) : 1f;
            for (int c = 0; c < written; c += 8) {
                target.set(
                        first + (c >> 3),
                        word(row, c, padded, factor, format == SmallFloats.E4M3 ? 1f : scale, reals, codeFormat));
            }
            if (to >= 0) {
                target.set(scalesAt, Floats.encode(scale + spoilt, reals, Floats.F32));
            }
        }
    }

    /** NaN if any value is not finite. */
    private static float largest(float[] row, int from, int to) {
        float largest = 0f;
        float spoilt = 0f;
        for (int c = from; c < to; c++) {
            largest = max(largest, TornadoMath.abs(row[c]));
            spoilt += 0f * row[c];
        }
        return largest + spoilt;
    }

    /** As {@link Coding#fp8Scale}. */
    private static float scaleFor(float largest) {
        float scale = max(largest * (1f / 448), Coding.LEAST_SCALE);
        return (scale + 32f * scale) - 32f * scale;
    }

    /** A word of codes, from channel {@code first}. */
    private static long word(
            float[] row, int first, int end, float factor, float divisor, FloatArray reals, int format) {
        int width = 2 * (format + 1);
        long word = 0;
        for (int c = first; c < min(end, first + 64 / width); c++) {
            word += (long) SmallFloats.encode(row[c] * factor, divisor, reals, format) << (width * (c - first));
        }
        return word;
    }
}
