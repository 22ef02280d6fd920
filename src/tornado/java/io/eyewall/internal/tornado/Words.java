package io.eyewall.internal.tornado;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.kernels.tornado.Strides;
import java.util.List;

/** Rows as the Java kernels address them: in the array that {@code address} lies in, by strides that count 64-bit words. */
record Words(long address, int outer, int row, int head) {
    static Words at(long address, Rows rows) {
        return new Words(address, words(rows.outerStride()), words(rows.rowStride()), words(rows.headStride()));
    }

    /** Each row padded to whole words, and heads changing fastest. */
    static Words packed(long address, Rows like) {
        int step = Formats.rowWords(like);
        return new Words(address, like.rows() * like.heads() * step, like.heads() * step, step);
    }

    int first() {
        return words(JavaKernels.byteOf(address));
    }

    /** The most words that every stride is a multiple of. */
    int step() {
        return Math.max(1, Sizes.gcd(outer, Sizes.gcd(row, head)));
    }

    /** The strides of rows that are in words, counted in steps. */
    static List<Integer> pattern(Rows rows) {
        Words words = at(0, rows);
        return List.of(words.outer / words.step(), words.row / words.step(), words.head / words.step());
    }

    /** As {@link Strides} has them. */
    void write(int[] ints, int at) {
        ints[at + Strides.FIRST] = first();
        ints[at + Strides.OUTER] = outer;
        ints[at + Strides.ROW] = row;
        ints[at + Strides.HEAD] = head;
    }

    private static int words(long bytes) {
        return (int) (bytes / Long.BYTES);
    }
}
