package io.eyewall.kernels.tornado;

import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Where a tensor's rows are in its array, as four ints. */
public final class Strides {
    public static final int FIRST = 0;
    public static final int OUTER = 1;
    public static final int ROW = 2;
    public static final int HEAD = 3;
    static final int INTS = 4;

    private Strides() {}

    /** Where a row starts, by the four at {@code at}. */
    static int find(IntArray ints, int at, int outer, int row, int head) {
        return ints.get(at + FIRST)
                + outer * ints.get(at + OUTER)
                + row * ints.get(at + ROW)
                + head * ints.get(at + HEAD);
    }
}
