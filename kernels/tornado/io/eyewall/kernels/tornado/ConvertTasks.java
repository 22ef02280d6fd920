package io.eyewall.kernels.tornado;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** Converts between a format of {@link Floats} and one of {@link SmallFloats} in bytes. A thread takes a word of those. */
public final class ConvertTasks {
    public static final int PER_THREAD = 8;

    private ConvertTasks() {}

    public static void narrow(
            KernelContext context, LongArray from, LongArray to, FloatArray reals, int format, int small) {
        int word = context.globalIdx;
        long codes = 0;
        for (int i = 0; i < PER_THREAD; i++) {
            float value = Floats.readSaturating(from, 2 * word + (i >> 2), i & 3, reals, format);
            codes += (long) SmallFloats.encode(value, 1f, reals, small) << (8 * i);
        }
        to.set(word, codes);
    }

    public static void widen(
            KernelContext context, LongArray from, LongArray to, FloatArray reals, int format, int small) {
        float[] values = new float[4];
        int word = context.globalIdx;
        for (int quad = 0; quad < 2; quad++) {
            for (int c = 0; c < 4; c++) {
                values[c] = SmallFloats.decode((int) (from.get(word) >> (32 * quad + 8 * c)), reals, small);
            }
            Floats.write(to, 2 * word + quad, values, reals, format);
        }
    }
}
