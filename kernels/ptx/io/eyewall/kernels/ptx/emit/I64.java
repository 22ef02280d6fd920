package io.eyewall.kernels.ptx.emit;

import io.eyewall.DType;

/** A 64-bit integer, or an address in global memory. */
public final class I64 extends Register {
    I64(Ptx ptx, String name) {
        super(ptx, name);
    }

    /** {@code this + index × stride}, for an index that is not negative. */
    public I64 plus(I32 index, I64 stride) {
        return ptx.i64("mad.lo.s64", index.widen(), stride, this);
    }

    public I64 plus(I32 index, I32 stride) {
        return ptx.i64("mad.wide.u32", index, stride, this);
    }

    public I64 plus(I32 index, int stride) {
        return ptx.i64("mad.wide.u32", index, stride, this);
    }

    public I32 low() {
        return ptx.i32("cvt.u32.u64", this);
    }

    public Pred isPresent() {
        return ptx.pred("setp.ne.s64", this, 0);
    }

    /** The word at this address plus {@code offset}, in memory that no running kernel writes. */
    public I32 loadInt(long offset) {
        return ptx.i32("ld.global.nc.b32", at(offset));
    }

    /** The element at this address plus {@code offset}. */
    public F32 load(DType dtype, long offset) {
        return switch (dtype) {
            case F32 -> ptx.f32("ld.global.f32", at(offset));
            case BF16 -> ptx.f32("mov.b32", ptx.i32("shl.b32", ptx.i32("ld.global.u16", at(offset)), 16));
            default -> ptx.f32("cvt.f32.f16", ptx.i32("ld.global.u16", at(offset)));
        };
    }

    public void store(Pred condition, DType dtype, long offset, F32 value) {
        if (dtype == DType.F32) {
            condition.guard("st.global.f32", at(offset), value);
        } else {
            condition.guard("st.global.b16", at(offset), value.packWith(value, dtype));
        }
    }
}
