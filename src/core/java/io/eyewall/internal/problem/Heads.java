package io.eyewall.internal.problem;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Records;

/** The type, head counts and head sizes of a problem, and how its keys and values are stored. */
public record Heads(DType dtype, int query, int kv, int dim, int valueDim, Coding coding) {
    public Heads {
        require(dtype.isFloat(), "attention needs F32, F16 or BF16 tensors, not %s", dtype);
        require(
                query > 0 && kv > 0 && query % kv == 0,
                "the %d query heads must be a positive multiple of the %d KV heads",
                query,
                kv);
        require(
                (Math.min(dim, valueDim) >= 1 && Math.max(dim, valueDim) <= Sizes.MAX_HEAD_SIZE)
                        || (dim == Sizes.LATENT && valueDim == Sizes.LATENT_VALUES),
                "head sizes must be 1 to %d, or 576 and 512 for MLA, not %d (keys) and %d (values)",
                Sizes.MAX_HEAD_SIZE,
                dim,
                valueDim);
    }

    public Heads(DType dtype, int query, int kv, int dim, int valueDim) {
        this(dtype, query, kv, dim, valueDim, Coding.NONE);
    }

    public Heads storedAs(Coding other) {
        return new Heads(dtype, query, kv, dim, valueDim, other);
    }

    /** Whether the values are the leading channels of the keys, and are not stored apart. */
    public boolean isLatent() {
        return dim == Sizes.LATENT;
    }

    public Records records() {
        return new Records(coding, dim, valueDim);
    }

    /** Query heads for each KV head. */
    public int group() {
        return query / kv;
    }

    public int widest() {
        return Math.max(dim, valueDim);
    }

    /** For one KV head. */
    public int bytesPerKey() {
        return coding == Coding.NONE
                ? (dim + (isLatent() ? 0 : valueDim)) * dtype.bytes()
                : records().bytes() / records().tokens();
    }

    /** A latent is its value too, which would need the centre back. */
    public boolean centresKeys() {
        return coding != Coding.NONE && !isLatent();
    }
}
