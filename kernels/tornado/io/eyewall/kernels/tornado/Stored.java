package io.eyewall.kernels.tornado;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.FlashMla;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/**
 * Rows of q, k and v, plain or quantised. A quantised row is whole words of codes, then words of scales: one F32 for
 * E4M3, or a byte for each 16 values of E2M1.
 *
 * <p>A loaded value is {@code factor(bits) * units[entry(bits)]}, where {@code units} is a local copy of {@link #unit}.
 */
public final class Stored {
    /** As a format: FlashMLA's record. A quad of it is decoded as it is loaded, and its values take the place of scales. */
    public static final int FLASH_MLA = 0;

    private static final int E4M3_ONE = 0x38;

    private Stored() {}

    /** Whether K, with rows this wide, holds V as well. */
    static boolean isLatent(int quads) {
        return 4 * quads == Sizes.LATENT;
    }

    /** How many of {@code scales} a loaded quad takes. */
    static int scalesInQuad(int format) {
        return format == FLASH_MLA ? 4 : 1;
    }

    public static int codeWords(int quads, int format) {
        return (quads + 7) / 8 * (format + 1);
    }

    public static int rowWords(int quads, int format) {
        if (format == FLASH_MLA) {
            return FlashMla.BYTES / Long.BYTES;
        }
        int scaleWords = format == SmallFloats.E2M1 ? (quads + 31) / 32 : 1;
        return format > SmallFloats.E4M3 ? quads * Floats.wordsInQuad(format) : codeWords(quads, format) + scaleWords;
    }

    static int units(int keyFormat) {
        return Floats.UNITS + (keyFormat > SmallFloats.E4M3 ? 0 : SmallFloats.CODES);
    }

    static float unit(FloatArray reals, int entry, int format, int keyFormat) {
        return reals.get(entry
                + (entry < Floats.UNITS
                        ? Floats.unitsAt(format)
                        : SmallFloats.valuesAt(keyFormat == FLASH_MLA ? SmallFloats.E4M3 : keyFormat) - Floats.UNITS));
    }

    /** As {@link Floats#load}. A quantised quad's scale, times the one at {@code unitAt}, goes to {@code scales}. */
    static void load(
            LongArray words,
            int row,
            int quads,
            int quad,
            long[] raw,
            float[] scales,
            int slot,
            FloatArray reals,
            int unitAt,
            int format) {
        if (format > SmallFloats.E4M3) {
            Floats.load(words, row * quads + quad, raw, slot, format);
        } else {
            raw[slot] = codes(words, row, quads, quad, format);
            scales[slot] = scale(words, row, quads, quad, reals, format) * reals.get(unitAt);
        }
    }

    /** In place of {@link #load} for {@link #FLASH_MLA}: both together would be too large to inline. */
    static void loadRecord(LongArray words, int row, int quad, float[] scales, int slot, FloatArray reals) {
        int first = row * (FlashMla.BYTES / Long.BYTES);
        int rotary = quad - Sizes.LATENT_VALUES / 4;
        long word = words.get(first + (rotary < 0 ? quad >> 1 : FlashMla.ROTARY_AT / Long.BYTES + rotary));
        int group = TornadoMath.min(4 * quad / FlashMla.GROUP, 3);
        float scale = Floats.value(
                (int) (words.get(first + FlashMla.SCALES_AT / Long.BYTES + (group >> 1)) >> (32 * (group & 1))),
                reals,
                Floats.F32);
        for (int c = 0; c < 4; c++) {
            float coded =
                    SmallFloats.decode((int) (word >> (32 * (quad & 1) + 8 * c)), reals, SmallFloats.E4M3) * scale;
            float plain = Floats.value((int) (word >> (16 * c)) << 16, reals, Floats.F32);
            scales[4 * slot + c] = rotary < 0 ? coded : plain;
        }
    }

    static int bits(long[] raw, int element, int format) {
        return format > SmallFloats.E4M3
                ? Floats.bits(raw, element, format)
                : (int) raw[element >> 2] >> (2 * (format + 1) * (element & 3));
    }

    static float factor(int bits, float[] scales, int element, int format) {
        return format > SmallFloats.E4M3
                ? Floats.significand(bits, format)
                : scales[format == FLASH_MLA ? element : element >> 2];
    }

    static int entry(int bits, int format) {
        return format > SmallFloats.E4M3
                ? Floats.exponent(bits, format)
                : Floats.UNITS + (format == FLASH_MLA ? E4M3_ONE : bits & 255);
    }

    /** One value straight from global memory, without any scale. */
    static float read(LongArray words, int row, int quads, int channel, FloatArray reals, int format) {
        return format > SmallFloats.E4M3
                ? Floats.read(words, row * quads + (channel >> 2), channel & 3, reals, format)
                : SmallFloats.decode(
                        (int) codes(words, row, quads, channel >> 2, format) >> (8 * (channel & 3)), reals, format);
    }

    static float scale(LongArray words, int row, int quads, int quad, FloatArray reals, int format) {
        int first = row * rowWords(quads, format) + codeWords(quads, format);
        if (format == SmallFloats.E2M1) {
            return SmallFloats.decode(
                    (int) (words.get(first + (quad >> 5)) >> (8 * ((quad >> 2) & 7))), reals, SmallFloats.E4M3);
        }
        return format == SmallFloats.E4M3 ? Floats.value((int) words.get(first), reals, Floats.F32) : 1f;
    }

    /** As {@link Coding#roundedWeight}, in FP8 attention. */
    static float rounded(float weight, int queryFormat) {
        float larger = TornadoMath.max(weight * Coding.SPLITTER, Coding.LEAST_SPLITTER / Coding.WEIGHT_SCALE);
        return queryFormat == SmallFloats.E4M3 ? larger - (larger - weight) : weight;
    }

    private static long codes(LongArray words, int row, int quads, int quad, int format) {
        int perWord = format == SmallFloats.E2M1 ? 2 : 1; // as a power of two
        return words.get(row * rowWords(quads, format) + (quad >> perWord))
                >> ((64 >> perWord) * (quad & (2 * perWord - 1)));
    }
}
