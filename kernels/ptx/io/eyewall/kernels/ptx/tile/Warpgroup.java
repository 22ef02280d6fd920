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

    private static final int UNSWIZZLED = 128 >> 4;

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

    /** Has all its threads give up registers, or wait for more. What some give up is all that others can get. */
    public static void setRegisters(Ptx ptx, int count, boolean more) {
        ptx.op("setmaxnreg." + (more ? "inc" : "dec") + ".sync.aligned.u32", count);
    }

    /** Makes this thread's writes to shared memory visible to products and the copy engine, once a barrier has passed too. */
    public static void publishWrites(Ptx ptx) {
        ptx.op("fence.proxy.async.shared::cta");
    }

    /** {@code result = a bᵀ}. */
    public Pending multiplyTransposed(Accumulator result, SharedTile a, SharedTile b) {
        return issue(result, false, a.steps(), ownRows(a), alongRows(b));
    }

    /** The same, where a's first columns are in registers. */
    public Pending multiplyTransposed(Accumulator result, Operand first, ChunkedTile rest, SharedTile b) {
        I32 address = encoded(rest.address());
        IntFunction<Factor> later = step -> new Factor(
                descriptor(address, 2 * step * rest.chunkStride(), rest.chunkStride(), UNSWIZZLED), List.of(0));
        return issue(
                result,
                false,
                b.steps(),
                step -> step < first.steps() ? inRegisters(first).apply(step) : later.apply(step - first.steps()),
                alongRows(b));
    }

    /** {@code result += a b}. A 16-bit {@code b} stays row-major, but the instruction cannot transpose FP8, so that is given as {@code bᵀ}. */
    public Pending accumulate(Accumulator result, Operand a, SharedTile b) {
        return issue(result, true, a.steps(), inRegisters(a), dtype == DType.E4M3 ? alongRows(b) : alongColumns(b));
    }

    public Pending accumulate(Accumulator result, SharedTile a, SharedTile b) {
        return issue(result, true, a.steps(), ownRows(a), alongColumns(b));
    }

    /** {@code result = aᵀ b}, where a is one panel. */
    public Pending multiplyFromTransposed(Accumulator result, SharedTile a, SharedTile b) {
        return issue(result, false, a.rows() / 16, alongColumns(a), alongColumns(b));
    }

    /** One step's part of an operand. Only a 16-bit tile in shared memory says whether it is transposed. */
    private record Factor(Object operand, List<Integer> transposed) {}

    private Pending issue(
            Accumulator result, boolean adds, int steps, IntFunction<Factor> left, IntFunction<Factor> right) {
        ptx.op("wgmma.fence.sync.aligned");
        for (int step = 0; step < steps; step++) {
            Factor a = left.apply(step);
            Factor b = right.apply(step);
            List<Integer> signs = List.of(1, 1);
            ptx.op(
                    "wgmma.mma_async.sync.aligned.m64n%dk%d.f32.%s"
                            .formatted(result.columns(), Operand.depth(dtype), Operand.types(dtype)),
                    Stream.of(
                                    List.of(
                                            result.fragment(0, 0, result.columns() / 8),
                                            a.operand,
                                            b.operand,
                                            ptx.constant(adds || step > 0)),
                                    signs,
                                    a.transposed,
                                    b.transposed)
                            .flatMap(List::stream)
                            .toArray());
        }
        ptx.op("wgmma.commit_group.sync.aligned");
        return new Pending(result);
    }

    private static IntFunction<Factor> inRegisters(Operand tile) {
        return step -> new Factor(tile.fragments(step).getFirst(), List.of());
    }

    private IntFunction<Factor> ownRows(SharedTile tile) {
        return alongRows(new SharedTile(
                tile.address().plus(index.times(ROWS * SharedTile.ROW_BYTES)), tile.rows(), tile.columns()));
    }

    /** For a tile whose rows are summed along, 32 bytes a step. */
    private IntFunction<Factor> alongRows(SharedTile tile) {
        I32 address = encoded(tile.address());
        return step -> new Factor(
                descriptor(address, step / 4 * tile.panelBytes() + step % 4 * 32, 16, SWIZZLED),
                dtype == DType.E4M3 ? List.of() : List.of(0));
    }

    /** For one whose columns are, 16 rows a step. */
    private IntFunction<Factor> alongColumns(SharedTile tile) {
        I32 address = encoded(tile.address());
        return step -> new Factor(
                descriptor(address, step * 16 * SharedTile.ROW_BYTES, tile.panelBytes(), SWIZZLED), List.of(1));
    }

    private I32 encoded(I32 address) {
        return address.shiftRight(4).and(0x3FFF);
    }

    private I64 descriptor(I32 encodedAddress, int offset, int leadingBytes, int upperWord) {
        I32 lower = encodedAddress.plus((offset >> 4) + ((leadingBytes >> 4) << 16));
        return ptx.i64("mov.b64", Ptx.vector(lower, ptx.constant(upperWord)));
    }
}
