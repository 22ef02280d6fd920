package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.plan.WorkTable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Makes {@link KeyLists}, with a work group for each query. It marks the listed keys and reads the marks back, which sorts them and
 * drops repeats. A long sequence takes several such windows.
 */
public final class ListTask {
    public static final int GROUP = 128;

    // In settings.
    private static final int FIRST_INDEX = 0;
    private static final int TOP_K = 1;

    private static final int OWN = 32;
    private static final int WINDOW = GROUP * OWN;

    private ListTask() {}

    public static void list(KernelContext context, IntArray table, IntArray indices, IntArray settings) {
        int[] marks = context.allocateIntLocalArray(WINDOW);
        int[] counts = context.allocateIntLocalArray(GROUP);
        int thread = context.localIdx;
        int topK = settings.get(TOP_K);
        int entry = table.get(WorkTable.LISTED_QUERIES + 1) + context.groupIdx * WorkTable.LISTED_QUERY_WORDS;
        int start = settings.get(FIRST_INDEX) + table.get(entry + WorkTable.INDICES_AT);
        int end = table.get(entry + WorkTable.WINDOW_END);
        int list = table.get(WorkTable.KEY_LISTS) + context.groupIdx * (1 + topK);

        int count = 0;
        for (int first = table.get(entry + WorkTable.WINDOW_BEGIN); first < end; first += WINDOW) {
            int size = min(WINDOW, end - first);
            int own = min(OWN, size - thread * OWN);
            for (int i = 0; i < own; i++) {
                marks[thread * OWN + i] = 0;
            }
            context.localBarrier();
            for (int i = thread; i < topK; i += GROUP) {
                int key = max(indices.get(start + i), -1) - first;
                if (min(key, size - 1 - key) >= 0) {
                    marks[key] = 1;
                }
            }
            context.localBarrier();
            int marked = 0;
            for (int i = 0; i < own; i++) {
                marked += marks[thread * OWN + i];
            }
            counts[thread] = marked;
            context.localBarrier();
            int next = count;
            for (int other = 0; other * OWN < size; other++) {
                next += other < thread ? counts[other] : 0;
                count += counts[other];
            }
            for (int i = 0; i < own; i++) {
                int mark = marks[thread * OWN + i];
                if (mark == 1) {
                    table.set(list + 1 + next, first + thread * OWN + i);
                }
                next += mark;
            }
        }
        if (thread == 0) {
            table.set(list, count);
        }
    }
}
