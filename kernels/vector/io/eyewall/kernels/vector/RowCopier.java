package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Elements;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.QueryTile;
import java.lang.foreign.MemorySegment;

/** Copies rows of any float type to and from float arrays. The JIT vectorises these loops by itself. */
final class RowCopier {
    private final CodeReader codes = new CodeReader(1);
    private final float[] decoded = new float[Sizes.LATENT];
    private final short[] halves = new short[Sizes.LATENT];

    void read(Rows from, int outer, int row, int head, float[] to, int at) {
        long offset = from.at(outer, row, head);
        if (CodeReader.isQuantised(from)) {
            codes.read(from, new long[] {offset}, 1, decoded, 0);
            System.arraycopy(decoded, 0, to, at, from.dim());
        } else {
            read(from, offset, 0, to, at);
        }
    }

    /** The channels from {@code first} of the row at a byte offset, which is not quantised. */
    void read(Rows from, long offset, int first, float[] to, int at) {
        MemorySegment memory = from.storage().segment();
        long start = offset + (long) first * from.dtype().bytes();
        int count = from.dim() - first;
        if (from.dtype() == DType.F32) {
            MemorySegment.copy(memory, JAVA_FLOAT_UNALIGNED, start, to, at + first, count);
            return;
        }
        MemorySegment.copy(memory, JAVA_SHORT_UNALIGNED, start, halves, 0, count);
        boolean half = from.dtype() == DType.F16;
        for (int i = 0; i < count; i++) {
            to[at + first + i] = half ? Float.float16ToFloat(halves[i]) : Elements.fromBfloat16(halves[i]);
        }
    }

    /** A tile row's query, scaled. A row past the tile's heads repeats the last one, and is never written. */
    void readQuery(Call call, QueryTile tile, int row, float[] to, int at) {
        int pack = call.schedule().pack();
        Rows q = call.operands().q();
        read(
                q,
                tile.span().queryOuter(),
                tile.queryRow() + row / pack,
                tile.firstHead() + Math.min(row % pack, tile.heads() - 1),
                to,
                at);
        float scale = call.problem().scoring().scale();
        for (int i = at; i < at + q.dim(); i++) {
            to[i] *= scale;
        }
    }

    void write(float[] from, Rows to, int outer, int row, int head) {
        MemorySegment memory = to.storage().segment();
        long offset = to.at(outer, row, head);
        if (to.dtype() == DType.F32) {
            MemorySegment.copy(from, 0, memory, JAVA_FLOAT_UNALIGNED, offset, to.dim());
            return;
        }
        for (int i = 0; i < to.dim(); i++) {
            halves[i] = to.dtype() == DType.F16 ? Float.floatToFloat16(from[i]) : Elements.toBfloat16(from[i]);
        }
        MemorySegment.copy(halves, 0, memory, JAVA_SHORT_UNALIGNED, offset, to.dim());
    }
}
