package io.eyewall.internal.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.GradientOperands;
import io.eyewall.internal.problem.Operands;
import io.eyewall.kernels.ptx.attention.AttentionArguments;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.TensorMap;
import java.lang.foreign.MemorySegment;

/** Encodes the TMA descriptors that {@link AttentionArguments} describes. */
final class TensorMaps {
    private static final int UINT16 = 1;
    private static final int SWIZZLE_128_BYTES = 3;
    private static final int PROMOTE_TO_128_BYTES = 2;
    private static final int RANK = 4;

    private final Context context;
    private final MemorySegment sizes;
    private final MemorySegment strides;
    private final MemorySegment box;
    private final MemorySegment ones;

    TensorMaps(Context context) {
        this.context = context;
        sizes = context.arena.allocate(JAVA_LONG, RANK);
        strides = context.arena.allocate(JAVA_LONG, RANK);
        box = context.arena.allocate(JAVA_INT, RANK);
        ones = context.arena.allocateFrom(JAVA_INT, 1, 1, 1, 1);
    }

    void encode(MemorySegment arguments, Operands operands, Variant variant, int pack) {
        Rows q = operands.q();
        axis(1, q.heads(), q.headStride(), pack);
        axis(2, q.rows(), q.rowStride(), variant.tile().rows() / pack);
        axis(3, q.outer(), q.outerStride(), 1);
        finish(arguments, AttentionArguments.Q_MAP, q);
        if (!variant.nativeFp8()) {
            encodeKeys(arguments, AttentionArguments.K_MAP, operands.k(), variant.pieceKeys());
            encodeKeys(arguments, AttentionArguments.V_MAP, operands.v(), variant.pieceKeys());
        }
    }

    /** Each of the backward pass's tensors is copied as keys are, in boxes of so many tokens. */
    void encode(MemorySegment arguments, GradientOperands operands, int queries, int keys) {
        encodeKeys(arguments, AttentionArguments.Q_MAP, operands.forward().q(), queries);
        encodeKeys(arguments, AttentionArguments.DOUT_MAP, operands.dout(), queries);
        encodeKeys(arguments, AttentionArguments.K_MAP, operands.forward().k(), keys);
        encodeKeys(arguments, AttentionArguments.V_MAP, operands.forward().v(), keys);
    }

    private void encodeKeys(MemorySegment arguments, TensorMap map, Rows keys, int piece) {
        axis(1, piece, keys.rowStride(), piece);
        axis(2, TensorMap.OFFSET_AXIS_SIZE, 1L << TensorMap.FINE_STRIDE_BITS, 1);
        axis(3, TensorMap.OFFSET_AXIS_SIZE, 1L << TensorMap.COARSE_STRIDE_BITS, 1);
        finish(arguments, map, keys);
    }

    private void axis(int axis, long size, long stride, int boxSize) {
        sizes.setAtIndex(JAVA_LONG, axis, size);
        strides.setAtIndex(JAVA_LONG, axis, stride);
        box.setAtIndex(JAVA_INT, axis, boxSize);
    }

    private void finish(MemorySegment arguments, TensorMap map, Rows rows) {
        axis(0, rows.rowBytes() / Short.BYTES, 0, SharedTile.PANEL_COLUMNS);
        context.call(
                Driver.ENCODE_TENSOR_MAP,
                arguments.address() + map.offset(),
                UINT16,
                RANK,
                rows.address(),
                sizes.address(),
                strides.address() + Long.BYTES,
                box.address(),
                ones.address(),
                0,
                SWIZZLE_128_BYTES,
                PROMOTE_TO_128_BYTES,
                0);
    }
}
