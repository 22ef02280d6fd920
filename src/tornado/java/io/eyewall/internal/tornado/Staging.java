package io.eyewall.internal.tornado;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import java.lang.foreign.MemorySegment;

/** Copies host tensors to and from TornadoVM's arrays, where rows are packed and padded with zeros to whole quads. */
final class Staging {
    private Staging() {}

    static long count(Rows rows) {
        return (long) rows.outer() * rows.rows() * rows.heads();
    }

    static void pack(Rows from, MemorySegment to) {
        transfer(from, to, paddedBytes(from), true);
    }

    static void unpack(MemorySegment from, Rows to) {
        transfer(to, from, paddedBytes(to), false);
    }

    /** For lse, which has one number a row and no padding. */
    static void unpackScalars(MemorySegment from, Rows to) {
        transfer(to, from, to.rowBytes(), false);
    }

    private static int paddedBytes(Rows rows) {
        return Sizes.roundUp(rows.dim(), 4) * rows.dtype().bytes();
    }

    private static void transfer(Rows rows, MemorySegment packed, int step, boolean packing) {
        MemorySegment strided = rows.storage().segment();
        int bytes = rows.rowBytes();
        if (packing && step > bytes) {
            packed.asSlice(0, count(rows) * step).fill((byte) 0);
        }
        long next = 0;
        for (int outer = 0; outer < rows.outer(); outer++) {
            for (int row = 0; row < rows.rows(); row++) {
                for (int head = 0; head < rows.heads(); head++, next += step) {
                    long at = rows.at(outer, row, head);
                    MemorySegment.copy(
                            packing ? strided : packed,
                            packing ? at : next,
                            packing ? packed : strided,
                            packing ? next : at,
                            bytes);
                }
            }
        }
    }
}
