package io.eyewall.kernels.ptx.emit;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** The layout of a kernel's one parameter. Each field is declared once, then written by the host and read by the kernel. */
public final class Arguments {
    private int bytes;

    public int bytes() {
        return Sizes.roundUp(bytes, 64);
    }

    /** Reserves an aligned field and returns its offset. */
    public int reserve(int size) {
        int offset = Sizes.roundUp(bytes, Math.min(size, 64));
        bytes = offset + size;
        return offset;
    }

    public IntField newInt() {
        return new IntField(reserve(4));
    }

    public FloatField newFloat() {
        return new FloatField(reserve(4));
    }

    public LongField newLong() {
        return new LongField(reserve(8), false);
    }

    public LongField newAddress() {
        return new LongField(reserve(8), true);
    }

    public RowsField newRows() {
        return new RowsField(newAddress(), newLong(), newLong(), newLong());
    }

    /** A field, as an instruction's operand. */
    public record Place(int offset, int bytes, boolean isAddress) {
        @Override
        public String toString() {
            return "[arguments+" + offset + "]";
        }
    }

    private static Place at(int offset) {
        return new Place(offset, Integer.BYTES, false);
    }

    public record IntField(int offset) {
        public void set(MemorySegment values, int value) {
            values.set(JAVA_INT, offset, value);
        }

        public I32 get(Ptx ptx) {
            return ptx.i32("ld.param.b32", at(offset));
        }
    }

    public record FloatField(int offset) {
        public void set(MemorySegment values, float value) {
            values.set(JAVA_FLOAT, offset, value);
        }

        public F32 get(Ptx ptx) {
            return ptx.f32("ld.param.f32", at(offset));
        }
    }

    public record LongField(int offset, boolean isAddress) {
        public void set(MemorySegment values, long value) {
            values.set(JAVA_LONG, offset, value);
        }

        public I64 get(Ptx ptx) {
            return ptx.i64("ld.param.b64", new Place(offset, Long.BYTES, isAddress));
        }
    }

    /** A tensor's address and its strides in bytes. An absent tensor has address 0. */
    public record RowsField(LongField address, LongField outerStride, LongField rowStride, LongField headStride) {
        public void set(MemorySegment values, @Nullable Rows rows) {
            address.set(values, rows == null ? 0 : rows.address());
            if (rows != null) {
                outerStride.set(values, rows.outerStride());
                rowStride.set(values, rows.rowStride());
                headStride.set(values, rows.headStride());
            }
        }

        public I64 at(Ptx ptx, I32 outer, I32 row, I32 head) {
            return address.get(ptx)
                    .plus(head, headStride.get(ptx))
                    .plus(outer, outerStride.get(ptx))
                    .plus(row, rowStride.get(ptx));
        }
    }
}
