package io.eyewall.kernels.tornado;

import static io.eyewall.kernels.tornado.Fragments.SIDE;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.types.HalfFloat;

/** A warp's product of 16 rows by two patches of 16 columns, which stays in the tensor cores' registers until it is stored. */
final class Strip {
    // A fragment cannot be an array's element.
    private float[] first;
    private float[] second;
    private float[] third;
    private float[] fourth;

    Strip(KernelContext context) {
        first = context.mmaFragment(0f);
        second = context.mmaFragment(0f);
        third = context.mmaFragment(0f);
        fourth = context.mmaFragment(0f);
    }

    void clear(KernelContext context) {
        first = context.mmaFragment(0f);
        second = context.mmaFragment(0f);
        third = context.mmaFragment(0f);
        fourth = context.mmaFragment(0f);
    }

    /** Changes nothing. A fragment that passes a branch untouched does not compile. */
    void addZeros(KernelContext context, int format, HalfFloat[] left, HalfFloat[] right) {
        first = Fragments.multiply(context, left, right, first, format);
        second = Fragments.multiply(context, left, right, second, format);
        third = Fragments.multiply(context, left, right, third, format);
        fourth = Fragments.multiply(context, left, right, fourth, format);
    }

    /** Adds a product of depth 16. The operands start at these bytes, and in the right one, halves are {@code half} apart and patches {@code patch}. */
    void add(
            KernelContext context,
            int format,
            int[] left,
            int leftAt,
            int[] right,
            int rightAt,
            int half,
            int patch,
            int patches) {
        HalfFloat[] a = context.mmaLoadA(left, SIDE, leftAt);
        first = Fragments.multiply(context, a, context.mmaLoadB(right, SIDE, rightAt), first, format);
        second = Fragments.multiply(context, a, context.mmaLoadB(right, SIDE, rightAt + half), second, format);
        if (patches == 2) {
            third = Fragments.multiply(context, a, context.mmaLoadB(right, SIDE, rightAt + patch), third, format);
            fourth = Fragments.multiply(
                    context, a, context.mmaLoadB(right, SIDE, rightAt + patch + half), fourth, format);
        }
    }

    /** Each 8 columns go {@code down} rows and {@code across} columns further than those before. */
    void store(KernelContext context, float[] to, int row, int column, int down, int across, int rowStep, int patches) {
        Fragments.store(context, first, to, row, column, rowStep);
        Fragments.store(context, second, to, row + down, column + across, rowStep);
        if (patches == 2) {
            Fragments.store(context, third, to, row + 2 * down, column + 2 * across, rowStep);
            Fragments.store(context, fourth, to, row + 3 * down, column + 3 * across, rowStep);
        }
    }
}
