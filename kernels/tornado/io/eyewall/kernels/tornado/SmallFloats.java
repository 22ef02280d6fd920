package io.eyewall.kernels.tornado;

import io.eyewall.internal.memory.Minifloat;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The {@link Minifloat}s, by tables in {@code reals}. As in {@link Floats}, a format is named by its mantissa bits. */
public final class SmallFloats {
    public static final int E2M1 = 1;
    public static final int E5M2 = 2;
    public static final int E4M3 = 3;

    /** A format's table has each code's value, and then the midpoint below each magnitude. */
    static final int CODES = 256;

    private static final int TABLE = CODES + CODES / 2;

    /** Where these tables end, and those of {@link Floats} before them. */
    public static final int TABLES = Floats.TABLES + 3 * TABLE;

    private SmallFloats() {}

    /** Fills all tables, on the host. {@code format} is the one of {@link Floats} in use. */
    public static void fillTables(FloatArray reals, int format) {
        Floats.fillTables(reals, format);
        for (Minifloat small : Minifloat.values()) {
            int at = valuesAt(small.mantissaBits);
            for (int code = 0; code < CODES; code++) {
                reals.set(at + code, small.decode(code));
            }
            for (int code = 1; code <= small.largestCode; code++) {
                reals.set(at + CODES + code, (small.decode(code - 1) + small.decode(code)) / 2);
            }
        }
    }

    static int valuesAt(int format) {
        return Floats.TABLES + (format - 1) * TABLE;
    }

    static float decode(int code, FloatArray reals, int format) {
        return reals.get(valuesAt(format) + (code & 255));
    }

    /** The code nearest {@code value / divisor}. Devices round a quotient in their own ways, so it compares exact products. */
    static int encode(float value, float divisor, FloatArray reals, int format) {
        int largest = format == E2M1 ? 7 : (format == E5M2 ? 0x7B : 0x7E);
        int midpoints = valuesAt(format) + CODES;
        float magnitude = TornadoMath.abs(value);
        int code = 0;
        for (int bit = 6; bit >= 0; bit--) {
            int candidate = TornadoMath.min(code + (1 << bit), largest);
            code = magnitude < reals.get(midpoints + candidate) * divisor ? code : candidate;
        }
        code -= magnitude == reals.get(midpoints + code) * divisor ? code & 1 : 0;
        int signBit = format == E2M1 ? 8 : 128;
        return Floats.isNan(value) == 1 ? signBit - 1 : code + Floats.isNegative(value) * signBit;
    }
}
