package io.eyewall.kernels.tornado;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The kernels' own functions, run as plain Java against the JDK's. */
class MathsTest {
    @ParameterizedTest
    @ValueSource(ints = {Integer.MIN_VALUE, -2, -1, 0, 1, Integer.MAX_VALUE})
    void aSignMaskIsWhatASignedShiftGives(int x) {
        assertEquals(x >> 31, Maths.signMask(x));
    }

    @Test
    void tanhIsWithinFourUlpsOfEveryKindOfFloat() {
        for (long bits = 0; bits < 1L << 32; bits += 1 << 14) {
            float x = Float.intBitsToFloat((int) bits);
            float expected = (float) Math.tanh(x);
            assertEquals(expected, Maths.tanh(x), Float.isNaN(x) ? 0 : 4 * Math.ulp(expected), () -> "at " + x);
        }
    }
}
