package io.eyewall.internal.memory;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import java.util.function.LongConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A tensor as kernels see it: {@code [outer, rows, heads, dim]} with the last axis contiguous. The outer axis is the
 * batch, or the page, or absent (size 1) when sequences are ragged. The offset and strides count bytes.
 *
 * @param codes present if the rows are quantised; {@code dtype} is then the type that they came from
 */
public record Rows(
        Storage storage,
        DType dtype,
        long offset,
        int outer,
        int rows,
        int heads,
        int dim,
        long outerStride,
        long rowStride,
        long headStride,
        @Nullable Codes codes) {

    /** What tensor-core kernels copy at once. */
    public static final int VECTOR_BYTES = 16;

    /** From {@code [outer, rows, heads, dim]} or {@code [rows, heads, dim]}. */
    public static Rows of(String name, View view) {
        int last = view.rank() - 1;
        require(
                view.size(last) <= 1 || view.stride(last) == 1,
                "the last axis of %s must be contiguous, but its stride is %d",
                name,
                view.stride(last));
        return of(name, view, last - 3, last - 2, last - 1, extent(name, view, last));
    }

    /** From {@code [outer, heads, rows]} or {@code [heads, rows]}: one number a row, as {@code lse} is. */
    public static Rows ofScalars(String name, View view) {
        int last = view.rank() - 1;
        return of(name, view, last - 2, last, last - 1, 1);
    }

    private static Rows of(String name, View view, int outerAxis, int rowAxis, int headAxis, int dim) {
        return new Rows(
                view.storage(),
                view.dtype(),
                view.offset() * view.dtype().bytes(),
                extent(name, view, outerAxis),
                extent(name, view, rowAxis),
                extent(name, view, headAxis),
                dim,
                stride(view, outerAxis),
                stride(view, rowAxis),
                stride(view, headAxis),
                null);
    }

    private static int extent(String name, View view, int axis) {
        long size = axis < 0 ? 1 : view.size(axis);
        require(size <= Sizes.MAX_EXTENT, "%s is %s, but an axis holds at most 2^29", name, view.shape());
        return (int) size;
    }

    /** The stride of an axis of size 1 is arbitrary, and must not spoil alignment. */
    private static long stride(View view, int axis) {
        return axis < 0 || view.size(axis) <= 1
                ? 0
                : view.stride(axis) * view.dtype().bytes();
    }

    public long at(int outerIndex, int row, int head) {
        return offset + outerIndex * outerStride + row * rowStride + head * headStride;
    }

    /** {@code count} entries of the outer axis, from {@code first}. */
    public Rows outerRange(int first, int count) {
        return new Rows(
                storage, dtype, at(first, 0, 0), count, rows, heads, dim, outerStride, rowStride, headStride, codes);
    }

    /** The first {@code channels} of each row. */
    public Rows leading(int channels) {
        return new Rows(
                storage, dtype, offset, outer, rows, heads, channels, outerStride, rowStride, headStride, codes);
    }

    public Rows with(UnaryOperator<Codes> change) {
        return codes == null
                ? this
                : new Rows(
                        storage,
                        dtype,
                        offset,
                        outer,
                        rows,
                        heads,
                        dim,
                        outerStride,
                        rowStride,
                        headStride,
                        change.apply(codes));
    }

    public Coding coding() {
        return codes == null ? Coding.NONE : codes.coding();
    }

    /** What every stored value is multiplied by. */
    public float unit() {
        return codes == null ? 1 : codes.unit();
    }

    public int rowBytes() {
        return codes == null ? dim * dtype.bytes() : codes.coding().codeBytes(dim);
    }

    /** Where kernels find its first row. */
    public long address() {
        return storage.address(offset, span());
    }

    /** The bytes from its first to its last. */
    public long span() {
        return isEmpty() ? 0 : end() - offset;
    }

    /** Gives each row's offset, with heads changing fastest. */
    public void forEach(LongConsumer action) {
        for (int outerIndex = 0; outerIndex < outer; outerIndex++) {
            for (int row = 0; row < rows; row++) {
                for (int head = 0; head < heads; head++) {
                    action.accept(at(outerIndex, row, head));
                }
            }
        }
    }

    /** Says that the launches just made write them. */
    public void written() {
        storage.written(this);
    }

    public boolean isEmpty() {
        return outer == 0 || rows == 0 || heads == 0;
    }

    /** Whether every row is a whole number of aligned 16-byte vectors, less than 2 GiB from the next. Quantised rows always are. */
    public boolean isVectorised() {
        return codes != null
                || ((offset | outerStride | rowStride | headStride | rowBytes()) % VECTOR_BYTES == 0
                        && rowStride <= Integer.MAX_VALUE);
    }

    /** Whether the stretches of memory that the two span meet. */
    public boolean overlaps(Rows other) {
        return storage.equals(other.storage)
                && !isEmpty()
                && !other.isEmpty()
                && offset < other.end()
                && other.offset < end();
    }

    public boolean startsWith(Rows other) {
        return overlaps(other) && offset == other.offset;
    }

    private long end() {
        return at(outer - 1, rows - 1, heads - 1) + rowBytes();
    }
}
