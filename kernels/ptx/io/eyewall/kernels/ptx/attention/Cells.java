package io.eyewall.kernels.ptx.attention;

import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;

/**
 * Where a thread's scores of one block lie. Queries and keys are each numbered along their axis of the {@link Accumulator}: by
 * its row, or by the index in a row.
 */
interface Cells {
    boolean keysAreRows();

    I32 sequence();

    I32 head(int query);

    /** Among its sequence's queries. */
    I32 row(int query);

    I32 position(int query);

    I32 key(int key);

    /** Between a score's query and its key, of either sign. */
    F32 distance(int row, int index);

    /** ALiBi's, as {@link ScoreChain#slope} gives it. */
    F32 slope(int query);

    default int queryOf(int row, int index) {
        return keysAreRows() ? index : row;
    }

    default int keyOf(int row, int index) {
        return keysAreRows() ? row : index;
    }
}
