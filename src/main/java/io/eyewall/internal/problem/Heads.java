package io.eyewall.internal.problem;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;

/** The type, head counts and head sizes of a problem. */
public record Heads(DType dtype, int query, int kv, int dim, int valueDim) {
    public Heads {
        require(dtype.isFloat(), "attention needs F32, F16 or BF16 tensors, not %s", dtype);
        require(
                query > 0 && kv > 0 && query % kv == 0,
                "the %d query heads must be a positive multiple of the %d KV heads",
                query,
                kv);
        require(
                Math.min(dim, valueDim) >= 1 && Math.max(dim, valueDim) <= Sizes.MAX_HEAD_SIZE,
                "head sizes must be 1 to %d, not %d (keys) and %d (values)",
                Sizes.MAX_HEAD_SIZE,
                dim,
                valueDim);
    }

    /** Query heads for each KV head. */
    public int group() {
        return query / kv;
    }

    public int widest() {
        return Math.max(dim, valueDim);
    }

    public long bytesPerKey() {
        return (long) (dim + valueDim) * dtype.bytes();
    }
}
