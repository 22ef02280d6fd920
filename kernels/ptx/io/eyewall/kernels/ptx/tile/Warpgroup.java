package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/** Hopper's asynchronous matrix products, by four warps on 64 rows. They finish in the order that they were started. */
public final class Warpgroup {
    public static final int THREADS = 128;
    public static final int ROWS = 64;

    /** The upper word of a matrix descriptor: 1,024 bytes between groups of 8 rows, and the 128-byte swizzle. */
    private static final int SWIZZLED = (1024 >> 4) | (1 << 30);

    private final Ptx ptx;
    private final DType dtype;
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
        this.dtype = dtype;
        this.index = index;
    }

    /** {@code result = a bᵀ}. */
    public Pending multiplyTransposed(Accumulator result, SharedTile a, SharedTile b) {
        I32 left = encoded(a.address().plus(index.times(ROWS * SharedTile.ROW_BYTES)));
        I32 right = encoded(b.address());
        return issue(
                result,
                a.steps(),
                step -> List.of(alongRows(left, a, step), alongRows(right, b, step), ptx.constant(step > 0)),
                List.of(0, 0));
    }

    /** {@code result += a b}. A 16-bit {@code b} stays row-major, but the instruction cannot transpose FP8, so that is given as {@code bᵀ}. */
    public Pending accumulate(Accumulator result, Operand a, SharedTile b) {
        I32 right = encoded(b.address());
        return issue(
                result,
                a.steps(),
                step -> List.of(
                        a.fragments(step).getFirst(),
                        dtype == DType.E4M3
                                ? alongRows(right, b, step)
                                : descriptor(right, step * 16 * SharedTile.ROW_BYTES, b.panelBytes()),
                        ptx.constant(true)),
                List.of(1));
    }

    private Pending issue(Accumulator result, int steps, IntFunction<List<Object>> operands, List<Integer> transposes) {
        ptx.op("wgmma.fence.sync.aligned");
        for (int step = 0; step < steps; step++) {
            List<Integer> signs = List.of(1, 1);
            ptx.op(
                    "wgmma.mma_async.sync.aligned.m64n%dk%d.f32.%s"
                            .formatted(result.columns(), Operand.depth(dtype), Operand.types(dtype)),
                    Stream.of(
                                    List.of(result.fragment(0, 0, result.columns() / 8)),
                                    operands.apply(step),
                                    signs,
                                    dtype == DType.E4M3 ? List.of() : transposes)
                            .flatMap(List::stream)
                            .toArray());
        }
        ptx.op("wgmma.commit_group.sync.aligned");
        return new Pending(result);
    }

    /** For a tile whose rows are summed along, 32 bytes a step. */
    private I64 alongRows(I32 encodedAddress, SharedTile tile, int step) {
        return descriptor(encodedAddress, step / 4 * tile.panelBytes() + step % 4 * 32, 16);
    }

    private I32 encoded(I32 address) {
        return address.shiftRight(4).and(0x3FFF);
    }

    private I64 descriptor(I32 encodedAddress, int offset, int leadingBytes) {
        I32 lower = encodedAddress.plus((offset >> 4) + ((leadingBytes >> 4) << 16));
        return ptx.i64("mov.b64", Ptx.vector(lower, ptx.constant(SWIZZLED)));
    }
}
