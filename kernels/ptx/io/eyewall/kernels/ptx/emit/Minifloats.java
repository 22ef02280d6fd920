package io.eyewall.kernels.ptx.emit;

import io.eyewall.DType;
import io.eyewall.internal.memory.Minifloat;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Conversions to and from {@link Minifloat}s by plain arithmetic, which every architecture has. */
public final class Minifloats {
    private static final int MANTISSA = 23;
    private static final int BIAS = 127;
    private static final int EXPONENT = 0x7F800000;

    private Minifloats() {}

    /** Adding a larger number rounds the magnitude to the format's precision, and leaves the count of steps in the low bits. */
    public static I32 encode(F32 value, Minifloat format) {
        Ptx ptx = value.ptx;
        int dropped = MANTISSA - format.mantissaBits;
        int leastNormal = (BIAS + 1 - format.bias) << MANTISSA;
        F32 magnitude = value.abs().min(ptx.constant(format.largest()));
        I32 exponent = magnitude.bits().and(EXPONENT).max(leastNormal);
        I32 larger = exponent.plus(dropped << MANTISSA);
        I32 code = magnitude
                .plus(larger.asFloat())
                .bits()
                .minus(larger)
                .plus(exponent.plus(-leastNormal).shiftRight(dropped));
        return value.isNan()
                .select(
                        ptx.constant(format.nanCode()),
                        code.or(value.bits().shiftRight(31).and(format.signBit)));
    }

    /** Bits above the sign are ignored. */
    public static F32 decode(I32 code, Minifloat format) {
        I32 magnitude = code.and(format.signBit - 1);
        F32 value =
                magnitude.shiftLeft(MANTISSA - format.mantissaBits).asFloat().times(Math.scalb(1f, BIAS - format.bias));
        for (int special = format.largestCode + 1; special < format.signBit; special++) {
            value = magnitude.is(special).select(format.decode(special), value);
        }
        return code.and(format.signBit).is(0).select(value, value.negate());
    }

    /** The codes of a word, the lowest first. {@code hasConversion} allows the instruction that Ada and later have. */
    public static List<F32> unpack(I32 word, Minifloat format, boolean hasConversion) {
        if (format == Minifloat.E4M3 && hasConversion) {
            return unpackE4m3(word);
        }
        if (format == Minifloat.E2M1 && hasConversion) {
            return Stream.of(0, 1)
                    .flatMap(half -> unpackE4m3(asE4m3(word, half)).stream())
                    .toList();
        }
        return IntStream.range(0, Integer.SIZE / format.bits())
                .mapToObj(i ->
                        format == Minifloat.E2M1 ? unpackE2m1(word, i) : decode(word.shiftRight(Byte.SIZE * i), format))
                .toList();
    }

    /** The four E2M1 codes in one half of a word. Their magnitudes select bytes of a table. */
    private static I32 asE4m3(I32 word, int half) {
        Ptx ptx = word.ptx;
        I32 magnitudes =
                ptx.i32("prmt.b32", 0x3C383000, 0x4C484440, word.and(0x77777777).shiftRight(Short.SIZE * half));
        I32 signs = ptx.i32("prmt.b32", word.shiftLeft(4), word, half == 0 ? 0x5140 : 0x7362);
        return magnitudes.or(signs.and(0x80808080));
    }

    private static List<F32> unpackE4m3(I32 word) {
        Ptx ptx = word.ptx;
        return Stream.of(word, word.shiftRight(16))
                .map(half -> ptx.i32("cvt.rn.f16x2.e4m3x2", ptx.b16("cvt.u16.u32", half)))
                .flatMap(pair -> Stream.of(pair.unpack(DType.F16, 0), pair.unpack(DType.F16, 1)))
                .toList();
    }

    /** The {@code index}th E2M1 code of a word. The signed shift and the mask leave its sign and bits where a float has them. */
    private static F32 unpackE2m1(I32 word, int index) {
        return word.shiftLeft(28 - 4 * index)
                .shiftRight(6)
                .and(0x81C00000)
                .asFloat()
                .times(0x1p126f);
    }

    /** Four values as E4M3, the first in the lowest byte, by the instruction that Ada and later have. */
    public static I32 packE4m3(List<F32> values) {
        Ptx ptx = values.getFirst().ptx;
        B16 low = ptx.b16("cvt.rn.satfinite.e4m3x2.f32", values.get(1), values.get(0));
        B16 high = ptx.b16("cvt.rn.satfinite.e4m3x2.f32", values.get(3), values.get(2));
        return ptx.i32("mov.b32", Ptx.vector(low, high));
    }

    /** The nearest value, from 0 to the format's largest, by Veltkamp's splitting. A tie may go either way. */
    public static F32 round(F32 magnitude, Minifloat format) {
        F32 larger = magnitude
                .times((1 << (MANTISSA - format.mantissaBits)) + 1)
                .max(magnitude.ptx.constant(Math.scalb(1.5f * format.decode(1), MANTISSA)));
        return larger.minus(larger.minus(magnitude));
    }
}
