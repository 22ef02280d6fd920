package io.eyewall.kernels.vector;

import java.util.Arrays;

/** For each query of a tile: its greatest score so far, the sum of its weights, and what the last block rescaled by. */
public final class SoftmaxState {
    final float[] max;
    final float[] sum;
    final float[] correction;

    SoftmaxState(int rows) {
        max = new float[rows];
        sum = new float[rows];
        correction = new float[rows];
    }

    void reset() {
        Arrays.fill(max, Float.NEGATIVE_INFINITY);
        Arrays.fill(sum, 0);
    }

    /** What weights are taken relative to. Until a row sees a key any number does, and −∞ would give NaN. */
    static float shift(float max) {
        return max == Float.NEGATIVE_INFINITY ? 0 : max;
    }

    /** Raises a row's maximum, rescales its sum, and returns the new shift. */
    float raise(int row, float blockMax) {
        float raised = Math.max(max[row], blockMax);
        float shift = shift(raised);
        correction[row] = raised == max[row] ? 1 : (float) Math.exp(max[row] - shift);
        sum[row] *= correction[row];
        max[row] = raised;
        return shift;
    }
}
