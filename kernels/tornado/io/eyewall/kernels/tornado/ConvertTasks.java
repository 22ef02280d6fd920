package io.eyewall.kernels.tornado;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/**
 * Converts between a format of {@link Floats} and one of {@link SmallFloats} in bytes. A thread takes a word of those. {@code range}
 * has the source's first element, and their count.
 */
public final class ConvertTasks {
    public static final int PER_THREAD = 8;

    private ConvertTasks() {}

    public static void narrow(
            KernelContext context,
            LongArray from,
            LongArray to,
            LongArray range,
            FloatArray reals,
            int format,
            int small) {
        int word = context.globalIdx;
        if (word <= lastWord(range)) {
            long codes = 0;
            for (int i = 0; i < PER_THREAD; i++) {
                long at = element(range, word, i);
                float value = Floats.readSaturating(from, (int) (at >> 2), (int) at & 3, reals, format);
                codes += (long) SmallFloats.encode(value, 1f, reals, small) << (8 * i);
            }
            to.set(word, codes);
        }
    }

    public static void widen(
            KernelContext context,
            LongArray from,
            LongArray to,
            LongArray range,
            FloatArray reals,
            int format,
            int small) {
        float[] values = new float[4];
        int word = context.globalIdx;
        if (word <= lastWord(range)) {
            for (int quad = 0; quad < 2; quad++) {
                for (int c = 0; c < 4; c++) {
                    long at = element(range, word, 4 * quad + c);
                    values[c] =
                            SmallFloats.decode((int) (from.get((int) (at >> 3)) >> (8 * ((int) at & 7))), reals, small);
                }
                Floats.write(to, 2 * word + quad, values, reals, format);
            }
        }
    }

    private static int lastWord(LongArray range) {
        return (int) ((range.get(1) - 1) >> 3);
    }

    /** One past the last is the last again. */
    private static long element(LongArray range, int word, int i) {
        int inLast = (int) (range.get(1) - 1) & 7;
        return range.get(0) + (long) word * PER_THREAD + (word == lastWord(range) ? TornadoMath.min(i, inLast) : i);
    }
}
