package io.eyewall.kernels.tornado;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.enums.MMAShape;
import uk.ac.manchester.tornado.api.types.BFloat16;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * TornadoVM's MMA intrinsics, in which a warp multiplies 16 × 16 halves by 16 × 8. The left operand's rows are 8 ints
 * long in local memory, and the right one's 4.
 */
final class Fragments {
    static final int WARP = 32;
    static final int SIDE = 16;

    /** The floats of an array's header, which {@code mmaStore} skips in local memory too. */
    static final int HEADER = 4;

    /** A product of 16 × 8 floats. */
    static final int FLOATS = 128;

    private Fragments() {}

    /** {@code sum} plus the product of {@code a} and {@code b}. */
    static float[] multiply(KernelContext context, HalfFloat[] a, HalfFloat[] b, float[] sum, int format) {
        return format == Floats.F16
                ? context.mma(a, b, sum, MMAShape.M16N8K16)
                : context.mmaBF16(a, b, sum, MMAShape.M16N8K16);
    }

    /** The only way to read a product. {@code mmaStore} is declared for global arrays alone, but TornadoVM drops the cast. */
    static void store(KernelContext context, float[] product, float[] to, int row, int column, int rowStep) {
        context.mmaStore(product, asGlobal(to), row, column, rowStep);
    }

    /** Two weights as one int, by way of a long, as TornadoVM would shift a BF16 weight as a short. */
    static int pack(float low, float high, int format) {
        return (int) (((bits(high, format) << 32) + (bits(low, format) << 16)) >> 16);
    }

    private static long bits(float weight, int format) {
        return format == Floats.F16 ? new HalfFloat(weight).getHalfFloatValue() : BFloat16.bf16FromFloat(weight);
    }

    private static FloatArray asGlobal(Object local) {
        return (FloatArray) local;
    }
}
