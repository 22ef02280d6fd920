package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Elements;
import io.eyewall.internal.memory.FlashMla;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.QueryTile;
import java.lang.foreign.MemorySegment;

/** Copies rows of any float type to and from float arrays. The JIT vectorises these loops by itself. */
final class RowCopier {
    private static final float[] E4M3 = values(Minifloat.E4M3);
    private static final float[] E2M1 = values(Minifloat.E2M1);

    private final byte[] bytes = new byte[FlashMla.BYTES];
    private final short[] halves = new short[Sizes.LATENT];

    void read(Rows from, int outer, int row, int head, float[] to, int at) {
        read(from, from.at(outer, row, head), 0, to, at);
    }

    /** The row at a byte offset. Channels before {@code first} may be left out. */
    void read(Rows from, long offset, int first, float[] to, int at) {
        if (isQuantised(from)) {
            decode(from, offset, to, at);
            return;
        }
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

    static boolean isQuantised(Rows rows) {
        return rows.codes() != null || rows.dtype() == DType.E4M3;
    }

    private void decode(Rows from, long offset, float[] to, int at) {
        MemorySegment memory = from.storage().segment();
        MemorySegment.copy(memory, JAVA_BYTE, offset, bytes, 0, from.rowBytes());
        Codes codes = from.codes();
        if (from.coding() == Coding.FLASH_MLA) {
            decodeRecord(memory, offset, to, at);
            return;
        }
        if (codes == null || codes.coding() != Coding.FP4) {
            float scale = codes == null ? 1 : memory.get(JAVA_FLOAT_UNALIGNED, offset + codes.scalesAt());
            for (int c = 0; c < from.dim(); c++) {
                to[at + c] = E4M3[bytes[c] & 0xFF] * scale;
            }
            return;
        }
        for (int first = 0; first < from.dim(); first += Coding.GROUP) {
            float scale =
                    E4M3[memory.get(JAVA_BYTE, offset + codes.scalesAt() + first / Coding.GROUP) & 0xFF] * codes.unit();
            for (int c = first, end = Math.min(first + Coding.GROUP, from.dim()); c < end; c++) {
                to[at + c] = E2M1[(bytes[c >> 1] >> (4 * (c & 1))) & 0xF] * scale;
            }
        }
    }

    private void decodeRecord(MemorySegment memory, long offset, float[] to, int at) {
        for (int first = 0; first < Sizes.LATENT_VALUES; first += FlashMla.GROUP) {
            float scale = memory.get(
                    JAVA_FLOAT_UNALIGNED, offset + FlashMla.SCALES_AT + (long) first / FlashMla.GROUP * Float.BYTES);
            for (int c = first; c < first + FlashMla.GROUP; c++) {
                to[at + c] = E4M3[bytes[c] & 0xFF] * scale;
            }
        }
        MemorySegment.copy(
                memory,
                JAVA_SHORT_UNALIGNED,
                offset + FlashMla.ROTARY_AT,
                halves,
                0,
                Sizes.LATENT - Sizes.LATENT_VALUES);
        for (int c = Sizes.LATENT_VALUES; c < Sizes.LATENT; c++) {
            to[at + c] = Elements.fromBfloat16(halves[c - Sizes.LATENT_VALUES]);
        }
    }

    private static float[] values(Minifloat format) {
        float[] values = new float[2 * format.signBit];
        for (int code = 0; code < values.length; code++) {
            values[code] = format.decode(code);
        }
        return values;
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
