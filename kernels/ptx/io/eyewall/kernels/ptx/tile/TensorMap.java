package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** A TMA descriptor among a kernel's arguments. Its first axis is the channels, in boxes of one panel. */
public record TensorMap(int offset) {
    public static final int BYTES = 128;

    /**
     * The size of each of two axes that together reach any multiple of 16 bytes, wrapping at 2⁶⁴. Moving the base back
     * would be simpler than a negative offset, but the copy engine faults on an unmapped base.
     */
    public static final long OFFSET_AXIS_SIZE = 1L << 30;

    public static final int FINE_STRIDE_BITS = 4;
    public static final int COARSE_STRIDE_BITS = 34;

    public static List<I32> offsetCoordinates(Ptx ptx, I64 bytes) {
        return Stream.of(FINE_STRIDE_BITS, COARSE_STRIDE_BITS)
                .map(bits -> ptx.i64("shr.u64", bytes, bits).low().and((int) OFFSET_AXIS_SIZE - 1))
                .toList();
    }

    public static TensorMap declare(Arguments arguments) {
        return new TensorMap(arguments.reserve(BYTES));
    }

    /** Copies a box into every panel of {@code tile}, from its row {@code firstRow}, to fill the stage of {@code ring}. */
    public void load(Ptx ptx, SharedTile tile, I32 firstRow, Ring ring, List<I32> coordinates) {
        I64 map = ptx.i64("cvta.param.u64", ptx.i64("add.s64", ptx.i64("mov.b64", "arguments"), offset));
        I32 target = tile.address().plus(firstRow.times(SharedTile.ROW_BYTES));
        for (int panel = 0; panel < tile.panels(); panel++) {
            List<I32> box = new ArrayList<>(coordinates);
            box.addFirst(ptx.constant(panel * SharedTile.PANEL_COLUMNS));
            ptx.op(
                    "cp.async.bulk.tensor." + box.size() + "d.shared::cluster.global.mbarrier::complete_tx::bytes",
                    target.at((long) panel * tile.panelBytes()),
                    "[" + map + ", " + Ptx.vector(box) + "]",
                    ring.fullBarrier());
        }
    }
}
