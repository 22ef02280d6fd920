package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.abs;
import static uk.ac.manchester.tornado.api.math.TornadoMath.exp;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

/** Functions that some back end computes wrongly, or too roughly for F32. */
final class Maths {
    private Maths() {}

    /** −1 below zero, and otherwise 0. The PTX back end shifts zeros in, so {@code x >> 31} would give 1. */
    static int signMask(int x) {
        return max(min(x, 0), -1);
    }

    /** The PTX back end's is good to 11 bits. Near zero the exponential would cancel, so there it is Padé's quotient. */
    static float tanh(float x) {
        float square = x * x;
        float near = x * (945f + square * (105f + square)) / (945f + square * (420f + 15f * square));
        float far = 1f - 2f / (exp(2f * x) + 1f);
        return square < 1f ? near : far;
    }

    /** By its series, as TornadoVM would call {@code native_sin}, whose accuracy OpenCL leaves to the vendor. */
    static float sine(float turns) {
        float x = max(min(turns, 0.5f - turns), -0.5f - turns) * (float) (2 * Math.PI);
        float series = 1f;
        for (int n = 12; n > 0; n -= 2) {
            series = 1f - series * x * x * (1f / (float) (n * (n + 1)));
        }
        return x * series;
    }

    static float cosine(float turns) {
        return sine(0.25f - abs(turns));
    }
}
