package io.eyewall.kernels.tornado;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** Work that runs as fast as a device can, for measuring its ceilings. */
public final class ProbeTasks {
    public static final int WORDS_A_THREAD = 4;
    public static final int CHAINS = 32;

    private ProbeTasks() {}

    public static void copy(KernelContext context, LongArray from, LongArray to, int group) {
        long[] words = new long[WORDS_A_THREAD];
        int first = context.groupIdx * group * WORDS_A_THREAD + context.localIdx;
        for (int i = 0; i < WORDS_A_THREAD; i++) {
            words[i] = from.get(first + i * group);
        }
        for (int i = 0; i < WORDS_A_THREAD; i++) {
            to.set(first + i * group, words[i]);
        }
    }

    /** The first word of {@code turns} says how many multiply-adds each chain gets. */
    public static void multiplyAdd(KernelContext context, LongArray turns, LongArray totals) {
        float[] sums = new float[CHAINS];
        float own = (float) context.globalIdx;
        for (int i = 0; i < CHAINS; i++) {
            sums[i] = own + (float) i;
        }
        int count = (int) turns.get(0);
        for (int turn = 0; turn < count; turn++) {
            for (int i = 0; i < CHAINS; i++) {
                sums[i] = sums[i] * -0.999f + own;
            }
        }
        float total = 0f;
        for (int i = 0; i < CHAINS; i++) {
            total += sums[i];
        }
        totals.set(context.globalIdx, (long) total);
    }
}
