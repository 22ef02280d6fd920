package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;

/** A warp's 16-bit products with quantised keys and values. FP8 scales are left to the caller. */
public interface CodeProducts {
    /** {@code result = a kᵀ}. In FP8 attention, {@code a} holds codes too. */
    void multiplyKeys(Accumulator result, SharedTile a, I32 firstRow, RecordTile b);

    /** {@code result += a v}. */
    void accumulate(Accumulator result, Operand a, RecordTile b);

    /** Results are too small by this factor. */
    float shortfall();
}
