package io.eyewall.kernels.vector;

import static io.eyewall.kernels.vector.Lanes.LANES;
import static io.eyewall.kernels.vector.Lanes.SPECIES;
import static io.eyewall.kernels.vector.TileMath.ROW_BLOCK;
import static jdk.incubator.vector.FloatVector.fromArray;
import static jdk.incubator.vector.FloatVector.zero;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorShuffle;

/**
 * Matrix products whose lanes are channels, so that each result is a sum across lanes. Shuffles add those in a fixed order:
 * {@code reduceLanes} may take any, so its bits could change once the JIT compiles it.
 */
final class VectorDots {
    private static final VectorMask<Float> BIT_1 = VectorMask.fromLong(SPECIES, 0xAAAA);
    private static final VectorMask<Float> BIT_2 = VectorMask.fromLong(SPECIES, 0xCCCC);
    private static final VectorShuffle<Float> FLIP_1 = flipping(1);
    private static final VectorShuffle<Float> FLIP_2 = flipping(2);
    private static final VectorShuffle<Float> FLIP_4 = flipping(4);
    private static final VectorShuffle<Float> FLIP_8 = flipping(8);

    private VectorDots() {}

    static void multiplyTransposed(float[] a, float[] b, float[] c, int rows, int columns, int depth, int step) {
        float[] lanes = new float[LANES];
        for (int row = 0; row < rows; row += ROW_BLOCK) {
            for (int column = 0; column < columns; column++) {
                dots(a, row * depth, b, column * depth, depth, lanes);
                for (int i = 0; i < ROW_BLOCK; i++) {
                    c[(row + i) * step + column] = lanes[i];
                }
            }
        }
    }

    /** Four rows of {@code a} with one of {@code b}, into the first four lanes. */
    private static void dots(float[] a, int aAt, float[] b, int bAt, int depth, float[] lanes) {
        FloatVector zero = zero(SPECIES);
        FloatVector c0 = zero, c1 = zero, c2 = zero, c3 = zero;
        for (int i = 0; i < depth; i += LANES) {
            FloatVector key = fromArray(SPECIES, b, bAt + i);
            c0 = fromArray(SPECIES, a, aAt + i).fma(key, c0);
            c1 = fromArray(SPECIES, a, aAt + depth + i).fma(key, c1);
            c2 = fromArray(SPECIES, a, aAt + 2 * depth + i).fma(key, c2);
            c3 = fromArray(SPECIES, a, aAt + 3 * depth + i).fma(key, c3);
        }
        // Each step halves the lanes that a row's sum is spread over.
        FloatVector low = c0.blend(c1, BIT_1).add(c1.blend(c0, BIT_1).rearrange(FLIP_1));
        FloatVector high = c2.blend(c3, BIT_1).add(c3.blend(c2, BIT_1).rearrange(FLIP_1));
        FloatVector sums = low.blend(high, BIT_2).add(high.blend(low, BIT_2).rearrange(FLIP_2));
        if (LANES > 4) {
            sums = sums.add(sums.rearrange(FLIP_4));
        }
        if (LANES > 8) {
            sums = sums.add(sums.rearrange(FLIP_8));
        }
        sums.intoArray(lanes, 0);
    }

    private static VectorShuffle<Float> flipping(int bit) {
        return VectorShuffle.fromOp(SPECIES, lane -> (lane ^ bit) % LANES);
    }
}
