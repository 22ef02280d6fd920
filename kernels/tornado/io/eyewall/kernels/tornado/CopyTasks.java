package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.ShortArray;

/** Copies between a tensor of four axes, however it lies, and the arrays that the other kernels use. */
public final class CopyTasks {
    // The words of a layout. The tensor's start and strides count bytes.
    private static final int FIRST = 0;
    private static final int SIZES = 1;
    private static final int STRIDES = 5;
    private static final int LAST_SIZE = SIZES + 3;
    private static final int ROWS = 9;
    private static final int BYTES = 10;

    /** An element's bits. As a constant it would become an unsigned operation, which TornadoVM miscompiles. */
    private static final int MASK = 11;

    /** In the other array's elements: between its rows, or for {@link #widen}, between its values. */
    private static final int STEP = 12;

    /** For {@link #widen}: the first int that it writes. */
    public static final int TARGET = 13;

    /** The elements' format, or 0 if they are not to be converted. */
    public static final int FORMAT = 14;

    private CopyTasks() {}

    /** On the host. {@code bytes} is an element's size. */
    public static long[] layout(long first, long[] sizes, long[] strides, int bytes, int step) {
        long[] layout = new long[FORMAT + 1];
        layout[FIRST] = first;
        System.arraycopy(sizes, 0, layout, SIZES, 4);
        System.arraycopy(strides, 0, layout, STRIDES, 4);
        layout[ROWS] = sizes[0] * sizes[1] * sizes[2];
        layout[BYTES] = bytes;
        layout[MASK] = (1L << (8 * bytes)) - 1;
        layout[STEP] = step;
        return layout;
    }

    /** Into rows that are padded with zeros. A thread takes one word of those. */
    public static void gather(KernelContext context, LongArray from, LongArray to, LongArray layout) {
        int step = (int) layout.get(STEP);
        int bytes = (int) layout.get(BYTES);
        int size = (int) layout.get(LAST_SIZE);
        int row = context.globalIdx / step;
        if (row < (int) layout.get(ROWS)) {
            int first = context.globalIdx % step * (8 / bytes);
            long word = 0;
            for (int i = 0; i < min(8 / bytes, size - first); i++) {
                word += element(from, layout, row, first + i) << (8 * bytes * i);
            }
            to.set(context.globalIdx, word);
        }
    }

    /** The other way. A thread takes 16 bits, as a word may hold more than the row. */
    public static void scatter(KernelContext context, ShortArray from, ShortArray to, LongArray layout) {
        int size = (int) layout.get(LAST_SIZE);
        int row = context.globalIdx / size;
        int i = context.globalIdx % size;
        if (row < (int) layout.get(ROWS)) {
            to.set((int) (byteAt(layout, row, i) >> 1), from.get(row * (int) layout.get(STEP) + i));
        }
    }

    /** Into the bits of F32s or I32s, exactly. A thread takes one element. */
    public static void widen(KernelContext context, LongArray from, IntArray to, LongArray layout) {
        int size = (int) layout.get(LAST_SIZE);
        int row = context.globalIdx / size;
        if (row < (int) layout.get(ROWS)) {
            int bits = (int) element(from, layout, row, context.globalIdx % size);
            int wide = widened((int) layout.get(BYTES) == 1 ? min(bits, 1) : bits, (int) layout.get(FORMAT));
            to.set((int) layout.get(TARGET) + context.globalIdx * (int) layout.get(STEP), wide);
        }
    }

    /** Between two tensors whose elements have two or four bytes. A thread takes one. */
    public static void copy(KernelContext context, LongArray from, ShortArray to, LongArray read, LongArray written) {
        int size = (int) read.get(LAST_SIZE);
        int row = context.globalIdx / size;
        if (row < (int) read.get(ROWS)) {
            int wide = widened((int) element(from, read, row, context.globalIdx % size), (int) read.get(FORMAT));
            int bits = narrowed(wide, (int) written.get(FORMAT));
            int at = (int) (byteAt(written, row, context.globalIdx % size) >> 1);
            for (int i = 0; i < (int) written.get(BYTES) >> 1; i++) {
                to.set(at + i, (short) (bits >> (16 * i)));
            }
        }
    }

    /** The same for elements of one byte. */
    public static void copyBytes(
            KernelContext context, LongArray from, ByteArray to, LongArray read, LongArray written) {
        int size = (int) read.get(LAST_SIZE);
        int row = context.globalIdx / size;
        if (row < (int) read.get(ROWS)) {
            int i = context.globalIdx % size;
            to.set((int) byteAt(written, row, i), (byte) element(from, read, row, i));
        }
    }

    private static int widened(int bits, int format) {
        int half = fromHalf(bits);
        int wide = format == Floats.BF16 ? bits << 16 : bits;
        return format == Floats.F16 ? half : wide;
    }

    /** Rounds to nearest even. Bits above the format's are left as they come. */
    private static int narrowed(int bits, int format) {
        int magnitude = bits & 0x7FFFFFFF;
        int isNan = min(max(magnitude - 0x7F800000, 0), 1);
        int sign = (bits >> 31) << 15;
        int brain = sign + rounded(min(magnitude, 0x7F800000), 16) + (isNan << 6);
        int exponent = magnitude >> 23;
        int significand = (magnitude & 0x7FFFFF) + (min(exponent, 1) << 23);
        int finite = (max(exponent - 113, 0) << 10) + rounded(significand, 13 + min(max(113 - exponent, 0), 12));
        int half = sign + min(finite, 0x7C00) + (isNan << 9);
        int narrow = format == Floats.BF16 ? brain : bits;
        return format == Floats.F16 ? half : narrow;
    }

    private static int rounded(int value, int shift) {
        return (value + (1 << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
    }

    private static int fromHalf(int bits) {
        int magnitude = bits & 0x7FFF;
        int shifts = 0; // that give a subnormal its leading one
        for (int bit = 1; bit <= 10; bit++) {
            shifts += 1 - min(magnitude >> bit, 1);
        }
        int bias = magnitude < 0x7C00 ? 112 - shifts : 224;
        return ((bits >> 15) << 31) + min(magnitude, 1) * ((magnitude << (13 + shifts)) + (bias << 23));
    }

    private static long element(LongArray from, LongArray layout, int row, int last) {
        long at = byteAt(layout, row, last);
        return (from.get((int) (at >> 3)) >> (8 * ((int) at & 7))) & layout.get(MASK);
    }

    private static long byteAt(LongArray layout, int row, int last) {
        int heads = (int) layout.get(SIZES + 2);
        int tokens = (int) layout.get(SIZES + 1);
        return layout.get(FIRST)
                + row / heads / tokens * layout.get(STRIDES)
                + row / heads % tokens * layout.get(STRIDES + 1)
                + row % heads * layout.get(STRIDES + 2)
                + last * layout.get(STRIDES + 3);
    }
}
