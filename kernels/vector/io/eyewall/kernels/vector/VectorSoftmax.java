package io.eyewall.kernels.vector;

import static io.eyewall.kernels.vector.Lanes.LANES;
import static io.eyewall.kernels.vector.Lanes.SPECIES;
import static io.eyewall.kernels.vector.TileMath.PANEL;
import static jdk.incubator.vector.FloatVector.broadcast;
import static jdk.incubator.vector.FloatVector.fromArray;
import static jdk.incubator.vector.FloatVector.zero;

import java.util.Arrays;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorOperators;

/** The online softmax, and the other steps that need an exponential. */
final class VectorSoftmax {
    /** Adding this leaves a small float's nearest integer in the low bits. */
    private static final float ROUNDER = 0x1.8p23f;

    /** Weights below e to this power count as 0, well before their products turn subnormal and slow. */
    private static final float NEGLIGIBLE = -70;

    private VectorSoftmax() {}

    static void absorbColumns(float[] scores, int keys, SoftmaxState state) {
        float[] lanes = new float[LANES];
        for (int column = 0; column < PANEL; column += LANES) {
            maxima(scores, column, PANEL, keys, lanes);
            for (int lane = 0; lane < LANES; lane++) {
                lanes[lane] = state.raise(column + lane, lanes[lane]);
            }
            weigh(scores, column, PANEL, keys, lanes);
            for (int lane = 0; lane < LANES; lane++) {
                state.sum[column + lane] += lanes[lane];
            }
        }
    }

    static void absorbRow(float[] scores, int at, int keys, SoftmaxState state, int row) {
        float[] lanes = new float[LANES];
        maxima(scores, at, LANES, keys / LANES, lanes);
        float max = lanes[0];
        for (float lane : lanes) {
            max = max < lane ? lane : max;
        }
        Arrays.fill(lanes, state.raise(row, max));
        weigh(scores, at, LANES, keys / LANES, lanes);
        float sum = 0;
        // reduceLanes may add in any order, so its bits could change once the JIT compiles it.
        for (float lane : lanes) {
            sum += lane;
        }
        state.sum[row] += sum;
    }

    /** The greatest, lane by lane, of {@code count} vectors {@code step} apart. */
    private static void maxima(float[] scores, int at, int step, int count, float[] lanes) {
        FloatVector max = broadcast(SPECIES, Float.NEGATIVE_INFINITY);
        for (int i = 0; i < count; i++) {
            FloatVector score = fromArray(SPECIES, scores, at + i * step);
            max = max.blend(score, max.lt(score)); // cheaper than max(), and a NaN still reaches the sum
        }
        max.intoArray(lanes, 0);
    }

    /**
     * Replaces scores with {@code exp(score - shift)}. {@code lanes} brings the shifts and takes the sums. The
     * exponential is written out here because vectors that cross a call that is not inlined are boxed.
     */
    private static void weigh(float[] scores, int at, int step, int count, float[] lanes) {
        FloatVector shift = fromArray(SPECIES, lanes, 0);
        FloatVector sum = zero(SPECIES);
        for (int i = 0; i < count; i++) {
            FloatVector x = fromArray(SPECIES, scores, at + i * step).sub(shift);
            FloatVector rounded = x.fma(1.442695f, ROUNDER);
            FloatVector n = rounded.sub(ROUNDER);
            FloatVector r = n.fma(broadcast(SPECIES, -0.6931472f), x); // x = n ln 2 + r, with |r| < 0.35
            FloatVector series = r.fma(0.00829031f, 0.04189779f)
                    .fma(r, broadcast(SPECIES, 0.16667636f))
                    .fma(r, broadcast(SPECIES, 0.4999915f))
                    .fma(r, broadcast(SPECIES, 0.99999970f))
                    .fma(r, broadcast(SPECIES, 1f));
            FloatVector power = rounded.reinterpretAsInts()
                    .add(127)
                    .lanewise(VectorOperators.LSHL, 23)
                    .reinterpretAsFloats();
            FloatVector weight = series.mul(power).blend(0, x.lt(NEGLIGIBLE));
            weight.intoArray(scores, at + i * step);
            sum = sum.add(weight);
        }
        sum.intoArray(lanes, 0);
    }

    static void subtract(float[] panel, int rows, float[] values, int at, boolean byRow) {
        for (int row = 0; row < rows; row++) {
            for (int column = 0; column < PANEL; column += LANES) {
                FloatVector minuend = fromArray(SPECIES, panel, row * PANEL + column);
                if (byRow) {
                    minuend.sub(values[at + row]).intoArray(panel, row * PANEL + column);
                } else {
                    minuend.sub(fromArray(SPECIES, values, at + column)).intoArray(panel, row * PANEL + column);
                }
            }
        }
    }

    static void exponentiate(float[] values, int count) {
        weigh(values, 0, LANES, count / LANES, new float[LANES]);
    }

    /** Built from {@link #weigh}, as the API's own tanh gives other bits once the JIT compiles it. */
    static void softcap(float[] scores, int count, float cap) {
        float[] decay = new float[count];
        for (int i = 0; i < count; i++) {
            decay[i] = -2 * Math.abs(scores[i] / cap);
        }
        exponentiate(decay, count);
        for (int i = 0; i < count; i += LANES) {
            FloatVector score = fromArray(SPECIES, scores, i);
            FloatVector e = fromArray(SPECIES, decay, i);
            FloatVector far = e.fma(-cap, cap).div(e.add(1));
            // Near zero that quotient cancels, and the series is exact enough.
            FloatVector square = score.div(cap).mul(score.div(cap));
            FloatVector near = square.fma(-17f / 315, 2f / 15)
                    .fma(square, broadcast(SPECIES, -1f / 3))
                    .fma(square, broadcast(SPECIES, 1f))
                    .mul(score);
            far.blend(far.neg(), score.lt(0)).blend(near, square.lt(0.04f)).intoArray(scores, i);
        }
    }
}
