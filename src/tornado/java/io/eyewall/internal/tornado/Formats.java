package io.eyewall.internal.tornado;

import io.eyewall.DType;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.memory.Rows;
import io.eyewall.kernels.tornado.Floats;
import io.eyewall.kernels.tornado.Stored;

/** How the kernels name a type, and how many words its rows take in their arrays. */
final class Formats {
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

    static int rowWords(Rows rows) {
        return Stored.rowWords(Math.ceilDiv(rows.dim(), 4), of(rows.dtype(), rows.coding()));
    }
}
