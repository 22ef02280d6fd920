package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.FlashMla;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/**
 * The one reader of q, k and v, in any format. A quantised row is whole words of codes, and has scales further on: one F32 for
 * E4M3, or a byte for each 16 values of E2M1.
 *
 * <p>A thread {@linkplain #fetch fetches} quads into slots of private memory, and later takes their {@linkplain #value values}.
 * Kernels fetch all that they need before they store to local memory: the compiler must assume that the two overlap, and
 * would otherwise wait for each load in turn.
 */
public final class Stored {
    /** As a format: FlashMLA's record. */
    public static final int FLASH_MLA = 0;

    /** As a format: F16 that the device converts. This and {@link #FLASH_MLA} are decoded as they are fetched. */
    private static final int HALVES = -1;

    final int quads;

    /** How many slots a kernel must fetch, and how many of them hold the same row. */
    final int slots;

    final int slotsInRow;

    private final FloatArray reals;
    private final int format;
    private final int unitAt;
    private final LongArray words;
    private final int firstWord;
    private final int rowWords;
    private final int scalesAt;
    private final long[] raw;

    /** A scale for each slot, or its four values if they are decoded as they are fetched. */
    private final float[] floats;

    /** {@code settings} is where those of the input start. */
    private Stored(
            Form form,
            LongArray words,
            IntArray ints,
            FloatArray reals,
            int format,
            int quads,
            int settings,
            int rows,
            int slotsInRow) {
        this.words = form.readOnly(words);
        this.reals = form.readOnly(reals);
        this.format = format;
        this.quads = quads;
        unitAt = settings == Settings.VALUES ? Settings.VALUE_UNIT : Settings.KEY_UNIT;
        this.slotsInRow = slotsInRow;
        slots = rows * slotsInRow;
        firstWord = ints.get(settings + Settings.FIRST_WORD);
        rowWords = ints.get(settings + Settings.ROW_WORDS);
        scalesAt = ints.get(settings + Settings.SCALES_AT);
        raw = new long[Math.max(slots, 1) * Floats.wordsInQuad(format)];
        floats = new float[Math.max(slots, 1) * (format > FLASH_MLA ? 1 : 4)];
    }

    /** With slots for some quads of each of {@code rows} rows. */
    static Stored ofQueries(Form form, LongArray q, IntArray ints, FloatArray reals, int rows, int slotsInRow) {
        return new Stored(form, q, ints, reals, form.queryFormat, form.quads, Settings.QUERIES, rows, slotsInRow);
    }

    static Stored ofKeys(Form form, LongArray k, IntArray ints, FloatArray reals, int rows, int slotsInRow) {
        return new Stored(
                form,
                k,
                ints,
                reals,
                form.halfKeys ? HALVES : form.keyFormat,
                form.quads,
                Settings.KEYS,
                rows,
                slotsInRow);
    }

    static Stored ofValues(Form form, LongArray v, IntArray ints, FloatArray reals, int rows, int slotsInRow) {
        return new Stored(form, v, ints, reals, form.keyFormat, form.valueQuads, Settings.VALUES, rows, slotsInRow);
    }

    /** A packed tensor that is not quantised, for {@link #read} alone. */
    static Stored ofPlain(Form form, LongArray words, IntArray ints, FloatArray reals, int quads) {
        return new Stored(form, words, ints, reals, form.format, quads, Settings.KEYS, 0, 0);
    }

    /** The length of the table in local memory that {@link #value} needs. */
    static int units(int keyFormat) {
        return Floats.UNITS + (keyFormat > SmallFloats.E4M3 ? 0 : SmallFloats.CODES);
    }

    /** Fills that table: the unit for each sign and exponent of a float, and then the value of each code. */
    static void fillUnits(Form form, int thread, FloatArray reals, float[] units) {
        int codesAt = SmallFloats.valuesAt(form.keyFormat == FLASH_MLA ? SmallFloats.E4M3 : form.keyFormat);
        for (int i = thread; i < units(form.keyFormat); i += form.threads) {
            units[i] = reals.get(i + (i < Floats.UNITS ? Floats.unitsAt(form.format) : codesAt - Floats.UNITS));
        }
    }

    /** A quad past the row's last is the last again. */
    void fetch(int slot, int row, int wanted) {
        int first = firstWord + row * rowWords;
        int quad = min(wanted, quads - 1);
        if (format > SmallFloats.E4M3) {
            Floats.load(words, first + quad * Floats.wordsInQuad(format), raw, slot, format);
        } else if (format == FLASH_MLA) {
            fetchRecord(slot, first, quad);
        } else {
            raw[slot] = codes(words, first, quad, format);
            floats[slot] = scale(first, quad) * reals.get(unitAt);
        }
    }

    /** The same where the words can also be read as {@code halves}. */
    void fetch(HalfFloatArray halves, int slot, int row, int wanted) {
        if (format == HALVES) {
            int first = 4 * (firstWord + row * rowWords + min(wanted, quads - 1));
            for (int c = 0; c < 4; c++) {
                floats[4 * slot + c] = halves.get(first + c).getFloat32();
            }
        } else {
            fetch(slot, row, wanted);
        }
    }

    /** Channel {@code element % 4} of slot {@code element / 4}. */
    float value(int element, float[] units) {
        float value;
        if (format > SmallFloats.E4M3) {
            int bits = Floats.bits(raw, element, format);
            value = Floats.significand(bits, format) * units[Floats.exponent(bits, format)];
        } else if (format > FLASH_MLA) {
            int code = (int) raw[element >> 2] >> (2 * (format + 1) * (element & 3));
            value = floats[element >> 2] * units[Floats.UNITS + (code & 255)];
        } else {
            value = floats[element];
        }
        return value;
    }

    /** As {@link #fetch}, for tensor cores, which take a 16-bit format's quad as it is stored. */
    void fetchWord(int slot, int row, int wanted) {
        raw[slot] = words.get(firstWord + row * rowWords + min(wanted, quads - 1));
    }

    long word(int slot) {
        return raw[slot];
    }

    /** One value of a tensor that is not quantised, straight from global memory. It is 0 past the row's last channel. */
    float read(int row, int channel) {
        float value = Floats.read(words, row * quads + min(channel >> 2, quads - 1), channel & 3, reals, format);
        return channel < 4 * quads ? value : 0f;
    }

    /** As {@link Coding#roundedWeight}, in FP8 attention. */
    static float rounded(float weight, int queryFormat) {
        float larger = TornadoMath.max(weight * Coding.SPLITTER, Coding.LEAST_SPLITTER / Coding.WEIGHT_SCALE);
        return queryFormat == SmallFloats.E4M3 ? larger - (larger - weight) : weight;
    }

    private void fetchRecord(int slot, int first, int quad) {
        int rotary = quad - Sizes.LATENT_VALUES / 4;
        long word = words.get(first + (rotary < 0 ? quad >> 1 : FlashMla.ROTARY_AT / Long.BYTES + rotary));
        int group = min(4 * quad / FlashMla.GROUP, 3);
        long scales = words.get(first + FlashMla.SCALES_AT / Long.BYTES + (group >> 1));
        float scale = Floats.value((int) (scales >> (32 * (group & 1))), reals, Floats.F32);
        for (int c = 0; c < 4; c++) {
            float coded =
                    SmallFloats.decode((int) (word >> (32 * (quad & 1) + 8 * c)), reals, SmallFloats.E4M3) * scale;
            float plain = Floats.value((int) (word >> (16 * c)) << 16, reals, Floats.F32);
            floats[4 * slot + c] = rotary < 0 ? coded : plain;
        }
    }

    private float scale(int first, int quad) {
        int at = scalesAt + (format == SmallFloats.E2M1 ? quad >> 2 : 0);
        int bits = (int) (words.get(first + (at >> 3)) >> (8 * (at & 7)));
        return format == SmallFloats.E2M1
                ? SmallFloats.decode(bits, reals, SmallFloats.E4M3)
                : Floats.value(bits, reals, Floats.F32);
    }

    /** A quad's codes, with others above them, in the row that starts at word {@code first}. */
    private static long codes(LongArray words, int first, int quad, int format) {
        int perWord = format == SmallFloats.E2M1 ? 2 : 1; // as a power of two
        return words.get(first + (quad >> perWord)) >> ((64 >> perWord) * (quad & (2 * perWord - 1)));
    }
}
