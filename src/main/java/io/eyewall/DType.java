package io.eyewall;

import io.eyewall.kernels.ptx.emit.F32;

/** The type of a tensor's elements. Attention runs on the three float types; the others serve as look-up tables. */
public enum DType {
    F32(4),
    F16(2),
    BF16(2),
    I32(4),
    /** One byte an element; anything but zero is true. */
    BOOL(1);

    private final int bytes;

    DType(int bytes) {
        this.bytes = bytes;
    }

    /** The size of one element. */
    public int bytes() {
        return bytes;
    }

    public boolean isFloat() {
        return this == F32 || this == F16 || this == BF16;
    }
}
