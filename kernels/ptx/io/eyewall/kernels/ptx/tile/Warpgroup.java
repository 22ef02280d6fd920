package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.Arrays;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/** Hopper's asynchronous matrix products, by four warps on 64 rows. They finish in the order that they were started. */
public final class Warpgroup {
    public static final int THREADS = 128;
    public static final int ROWS = 64;

    /** The upper word of a matrix descriptor: 1,024 bytes between groups of 8 rows, and the 128-byte swizzle. */
    private static final int SWIZZLED = (1024 >> 4) | (1 << 30);

    private final Ptx ptx;
    private final String types;
    private final I32 index;
    private int started;

    /** A product whose result must not be touched before {@link #await}. */
    public final class Pending {
        private final Accumulator result;
        private final int number = ++started;

        private Pending(Accumulator result) {
            this.result = result;
        }

        public Accumulator await() {
            ptx.op("wgmma.wait_group.sync.aligned", started - number);
            return result;
        }
    }

    /** {@code index} says which 64 rows of a left operand in shared memory are this group's. */
    public Warpgroup(Ptx ptx, DType dtype, I32 index) {
        this.ptx = ptx;
        this.types = dtype == DType.F16 ? "k16.f32.f16.f16" : "k16.f32.bf16.bf16";
        this.index = index;
    }

    /** {@code result = a bᵀ}. */
    public Pending multiplyTransposed(Accumulator result, SharedTile a, SharedTile b) {
        I32 left = encoded(a.address().plus(index.times(ROWS * SharedTile.ROW_BYTES)));
        I32 right = encoded(b.address());
        return issue(result, a.steps(), step -> new Object[] {
            descriptor(left, step / 4 * a.panelBytes() + step % 4 * 32, 16),
            descriptor(right, step / 4 * b.panelBytes() + step % 4 * 32, 16),
            ptx.constant(step > 0),
            1,
            1,
            0,
            0
        });
    }

    /** {@code result += a b}. The instruction transposes {@code b} itself, so it stays row-major. */
    public Pending accumulate(Accumulator result, Operand a, SharedTile b) {
        I32 right = encoded(b.address());
        return issue(result, a.steps(), step -> new Object[] {
            a.fragment(0, step),
            descriptor(right, step * 16 * SharedTile.ROW_BYTES, b.panelBytes()),
            ptx.constant(true),
            1,
            1,
            1
        });
    }

    private Pending issue(Accumulator result, int steps, IntFunction<Object[]> operands) {
        ptx.op("wgmma.fence.sync.aligned");
        for (int step = 0; step < steps; step++) {
            ptx.op(
                    "wgmma.mma_async.sync.aligned.m64n" + result.columns() + types,
                    Stream.concat(
                                    Stream.of(result.fragment(0, 0, result.columns() / 8)),
                                    Arrays.stream(operands.apply(step)))
                            .toArray());
        }
        ptx.op("wgmma.commit_group.sync.aligned");
        return new Pending(result);
    }

    private I32 encoded(I32 address) {
        return address.shiftRight(4).and(0x3FFF);
    }

    private I64 descriptor(I32 encodedAddress, int offset, int leadingBytes) {
        I32 lower = encodedAddress.plus((offset >> 4) + ((leadingBytes >> 4) << 16));
        return ptx.i64("mov.b64", Ptx.vector(lower, ptx.constant(SWIZZLED)));
    }
}
