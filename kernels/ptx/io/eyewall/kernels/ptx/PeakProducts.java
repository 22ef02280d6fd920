package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Warp;
import io.eyewall.kernels.ptx.tile.Warpgroup;
import java.util.stream.IntStream;

/** Nothing but products, on the fastest unit for a type. Its numbers vary, as a GPU multiplies zeros with less power, and so faster. */
public final class PeakProducts {
    public static final Arguments LAYOUT = new Arguments();

    /** Written only for a sum that never occurs, which keeps the assembler from dropping the work. */
    public static final Arguments.LongField SINK = LAYOUT.newAddress();

    private static final int THREADS = 256;
    private static final int TURNS = 4096;
    private static final int COLUMNS = 256;
    private static final int DEPTH = SharedTile.PANEL_COLUMNS;
    private static final int WARP_SIDE = 64;
    private static final int CHAINS = 64;

    private PeakProducts() {}

    /** The type in which the target really multiplies this one. */
    public static DType multiplied(DType dtype, Target target) {
        boolean fp8 =
                target.hasWarpgroups() || (target.hasFp8Products() && target.compilesFp8Mma() && !target.widensFp8());
        return dtype == DType.E4M3 && !fp8 ? DType.BF16 : dtype;
    }

    /** Of one block of threads. */
    public static double flops(DType dtype, Target target) {
        double turn = dtype == DType.F32
                ? (double) THREADS * CHAINS * CHAINS
                : (double) THREADS
                        / Ptx.WARP
                        * (target.hasWarpgroups() ? 16 * COLUMNS : WARP_SIDE * WARP_SIDE)
                        * DEPTH
                        * Short.BYTES
                        / dtype.bytes();
        return 2 * turn * TURNS;
    }

    public static Source emit(DType dtype, Target target) {
        Ptx ptx = new Ptx();
        int bytes = SharedTile.bytes(COLUMNS, DEPTH);
        for (int at = 0; at < bytes; at += THREADS * Integer.BYTES) {
            I32 offset = ptx.thread().times(Integer.BYTES).plus(at);
            ptx.op(
                    "st.shared.b32",
                    ptx.shared().plus(offset).at(0),
                    offset.times(offset).times(0x9E3779B1).and(0xBFBFBFBF).or(ptx.constant(0x38383838)));
        }
        if (target.hasWarpgroups()) {
            Warpgroup.publishWrites(ptx);
        }
        ptx.syncBlock();
        Accumulator sums = dtype == DType.F32 ? multiplyAdds(ptx) : products(ptx, dtype, target);
        F32 total = IntStream.range(0, sums.rows())
                .boxed()
                .flatMap(row -> sums.row(row).stream())
                .reduce(F32::plus)
                .orElseThrow();
        SINK.get(ptx).store(total.is(Float.MIN_NORMAL), DType.F32, 0, total);
        return ptx.finish(target, LAYOUT, THREADS, 1, bytes);
    }

    private static Accumulator multiplyAdds(Ptx ptx) {
        Accumulator sums = new Accumulator(ptx, 16, 2 * CHAINS);
        F32 own = ptx.thread().toFloat();
        sums.update((row, i, _) -> own.plus((float) (row * CHAINS + i)));
        ptx.loop(
                0,
                ptx.constant(TURNS * 8),
                1,
                _ -> IntStream.range(0, CHAINS / 8)
                        .forEach(_ -> sums.update((_, _, x) -> x.fma(ptx.constant(-0.999f), own))));
        return sums;
    }

    private static Accumulator products(Ptx ptx, DType dtype, Target target) {
        boolean wide = target.hasWarpgroups();
        int rows = wide ? 16 : WARP_SIDE;
        Accumulator sums = new Accumulator(ptx, rows, wide ? COLUMNS : WARP_SIDE);
        Accumulator left = new Accumulator(ptx, rows, DEPTH * Short.BYTES / dtype.bytes());
        left.update((row, i, _) ->
                ptx.f32("sin.approx.f32", ptx.thread().times(rows + i).plus(row).toFloat()));
        Operand packed = new Operand(ptx, dtype, left);
        packed.set(left);
        sums.zero();
        SharedTile right = dtype == DType.E4M3
                ? new SharedTile(ptx.shared(), COLUMNS, DEPTH)
                : new SharedTile(ptx.shared(), DEPTH, COLUMNS);
        if (dtype == DType.E4M3) {
            ptx.needFp8Products();
        }
        ptx.loop(0, ptx.constant(TURNS), 1, _ -> {
            if (wide) {
                new Warpgroup(ptx, dtype, ptx.constant(0))
                        .accumulate(sums, packed, right)
                        .await();
            } else {
                new Warp(ptx, dtype).accumulate(sums, packed, right);
            }
        });
        return sums;
    }
}
