package io.eyewall.internal.tornado;

import io.eyewall.DType;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.memory.Rows;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.tornado.Floats;
import io.eyewall.kernels.tornado.SmallFloats;
import io.eyewall.kernels.tornado.Stored;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** How the kernels name a type, and how many words its rows take in their arrays. */
final class Formats {
    private static final Map<Integer, float[]> TABLES = new ConcurrentHashMap<>();

    private Formats() {}

    static int of(DType dtype) {
        return switch (dtype) {
            case F32 -> Floats.F32;
            case F16 -> Floats.F16;
            case BF16 -> Floats.BF16;
            default -> Minifloat.of(dtype).mantissaBits;
        };
    }

    static int of(DType dtype, Coding coding) {
        return switch (coding) {
            case NONE -> of(dtype);
            case FLASH_MLA -> Stored.FLASH_MLA;
            default -> coding.element().mantissaBits;
        };
    }

    /** Of a row that is not quantised, or whose codes have no scale. */
    static int rowWords(Rows rows) {
        return rows.dtype().isFloat()
                ? Math.ceilDiv(rows.dim(), 4) * rows.dtype().bytes() / 2
                : Math.ceilDiv(rows.dim(), Long.BYTES);
    }

    /** What a kernel's {@code reals} start with, in an array of this length. */
    static float[] tables(int format, int length) {
        return Arrays.copyOf(
                TABLES.computeIfAbsent(format, _ -> {
                    FloatArray reals = new FloatArray(SmallFloats.TABLES);
                    SmallFloats.fillTables(reals, format);
                    return reals.toHeapArray();
                }),
                length);
    }
}
