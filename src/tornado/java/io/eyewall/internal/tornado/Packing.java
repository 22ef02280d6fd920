package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.DType;
import io.eyewall.OutOfDeviceMemoryException;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import io.eyewall.kernels.tornado.CopyTasks;
import io.eyewall.kernels.tornado.Strides;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;

/** One call's tensors as the Java kernels take them. Those that lie otherwise are copied, on the device. */
final class Packing {
    private static final int GROUP = 64;

    /** A TornadoVM array has at most this many elements. */
    private static final int INDEXABLE = Integer.MAX_VALUE - Buffers.HEADER;

    private final JavaEngine engine;
    private final Workspace workspace;
    private final List<Runnable> unpacking = new ArrayList<>();

    Packing(JavaEngine engine, Workspace workspace) {
        this.engine = engine;
        this.workspace = workspace;
        workspace.beginCall();
    }

    static long count(Rows rows) {
        return (long) rows.outer() * rows.rows() * rows.heads();
    }

    /** Whether each row is whole words, or is padded to them. */
    boolean isInWords(Rows rows) {
        int padded = rows.dtype().isFloat() ? 4 : Long.BYTES;
        return (rows.codes() != null || rows.dim() % padded == 0 || engine.isPadded(rows.storage()))
                && (rows.offset() | rows.outerStride() | rows.rowStride() | rows.headStride()) % Long.BYTES == 0;
    }

    /** To be read with any strides. */
    Words strided(Rows rows) {
        return isInWords(rows) ? inPlace(rows) : copy(rows);
    }

    /** To be read {@linkplain Words#packed packed}, from its array's start. */
    Words packed(Rows rows) {
        return isPacked(rows) ? Words.packed(inPlace(rows).address(), rows) : copy(rows);
    }

    Words copy(Rows rows) {
        long from = reachable(rows.address(), rows.span(), Long.BYTES);
        Words to = room(rows);
        int unit = Math.min(rows.dtype().bytes(), Short.BYTES);
        long layout = layout(from, rows, unit, to.head());
        engine.kernels.launch(
                count(rows) * to.head(),
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        CopyTasks::gather,
                        new KernelContext(),
                        on.words(from),
                        on.words(to.address()),
                        on.words(layout)));
        return to;
    }

    /** To be written with any strides. Unless it is in words, every row must be, and it is complete after {@link #finish}. */
    Words stridedTarget(Rows rows) {
        return isInWords(rows) ? inPlace(rows) : packedTarget(rows);
    }

    Words packedTarget(Rows rows) {
        if (isPacked(rows)) {
            return packed(rows);
        }
        Words staged = room(rows);
        unpackLater(staged.address(), staged.head() * Long.BYTES, rows);
        return staged;
    }

    /** For one F32 a row, as lse has, which need not be wanted. */
    long scalarTarget(long count, @Nullable Rows rows) {
        long staged = workspace.reserve(count * Float.BYTES);
        if (rows != null) {
            unpackLater(staged, Float.BYTES, rows);
        }
        return staged;
    }

    /** One F32 a row, with heads changing fastest. */
    long scalars(Rows rows) {
        long to = workspace.reserve(count(rows) * Float.BYTES);
        scalars(rows, to, 0);
        return to;
    }

    /** The same in an array, from its float {@code first}. */
    void scalars(Rows rows, long to, long first) {
        widen(
                rows.dtype(),
                reachable(rows.address(), rows.span(), Long.BYTES),
                new long[] {rows.outer(), rows.rows(), rows.heads(), 1},
                new long[] {rows.outerStride(), rows.rowStride(), rows.headStride(), 0},
                to,
                first,
                1);
    }

    /** Writes the {@link Strides} of F32 rows, counted in floats, and returns their address. */
    static long inFloats(Rows rows, int[] ints, int at) {
        long address = reachable(rows.address(), rows.span(), Float.BYTES);
        ints[at + Strides.FIRST] = (int) (JavaKernels.byteOf(address) / Float.BYTES);
        ints[at + Strides.OUTER] = (int) (rows.outerStride() / Float.BYTES);
        ints[at + Strides.ROW] = (int) (rows.rowStride() / Float.BYTES);
        ints[at + Strides.HEAD] = (int) (rows.headStride() / Float.BYTES);
        return address;
    }

    /** Puts a table's elements, as F32 or I32, in every {@code step}th int of an array from {@code first}. */
    void widen(View table, long to, long first, int step) {
        View view = table.expanded(4);
        int bytes = view.dtype().bytes();
        widen(
                view.dtype(),
                reachable(view.address(), view.span() * bytes, Long.BYTES),
                view.shape().stream().mapToLong(size -> size).toArray(),
                view.strides().stream().mapToLong(stride -> stride * bytes).toArray(),
                to,
                first,
                step);
    }

    /** See {@link Engine#copy}. */
    void copy(Rows from, Rows to) {
        int unit = Math.min(to.dtype().bytes(), Short.BYTES);
        long source = reachable(from.address(), from.span(), Long.BYTES);
        long target = reachable(to.address(), to.span(), unit);
        long read = elements(source, from, from.dtype() != to.dtype());
        long written = elements(target, to, from.dtype() != to.dtype());
        engine.kernels.launch(
                count(from) * from.dim(),
                GROUP,
                on -> unit == 1
                        ? createPackage(
                                CompiledTask.ID,
                                CopyTasks::copyBytes,
                                new KernelContext(),
                                on.words(source),
                                on.bytes(target),
                                on.words(read),
                                on.words(written))
                        : createPackage(
                                CompiledTask.ID,
                                CopyTasks::copy,
                                new KernelContext(),
                                on.words(source),
                                on.shorts(target),
                                on.words(read),
                                on.words(written)));
    }

    void finish() {
        unpacking.forEach(Runnable::run);
    }

    /** Checks that these bytes can be indexed in elements of this size. */
    static long reachable(long address, long span, int bytes) {
        if ((JavaKernels.byteOf(address) + span) / bytes > INDEXABLE) {
            throw new OutOfDeviceMemoryException(
                    "tornado",
                    span,
                    "here the Java kernels reach only a tensor's first " + 2 * bytes
                            + " GiB: divide it, or use the emitted kernels");
        }
        return address;
    }

    private void widen(DType dtype, long from, long[] sizes, long[] strides, long to, long first, int step) {
        long elements = View.bytes(DType.BOOL, sizes);
        reachable(to, (first + elements * step) * Integer.BYTES, Integer.BYTES);
        long[] layout = CopyTasks.layout(JavaKernels.byteOf(from), sizes, strides, dtype.bytes(), step);
        layout[CopyTasks.TARGET] = first;
        layout[CopyTasks.FORMAT] = dtype.isFloat() ? Formats.of(dtype) : 0;
        long uploaded = workspace.upload(MemorySegment.ofArray(layout));
        engine.kernels.launch(
                elements,
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        CopyTasks::widen,
                        new KernelContext(),
                        on.words(from),
                        on.ints(to),
                        on.words(uploaded)));
    }

    /** Its address is taken now, as that may upload memory which the launches in between write. */
    private void unpackLater(long from, int stepBytes, Rows rows) {
        reachable(from, count(rows) * stepBytes, Short.BYTES);
        long to = reachable(rows.address(), rows.span(), Short.BYTES);
        long layout = layout(to, rows, Short.BYTES, stepBytes / Short.BYTES);
        unpacking.add(() -> engine.kernels.launch(
                count(rows) * rows.rowBytes() / Short.BYTES,
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        CopyTasks::scatter,
                        new KernelContext(),
                        on.shorts(from),
                        on.shorts(to),
                        on.words(layout))));
    }

    private long layout(long address, Rows rows, int unit, int step) {
        return workspace.upload(MemorySegment.ofArray(describe(address, rows, unit, step)));
    }

    private long elements(long address, Rows rows, boolean converted) {
        long[] layout = describe(address, rows, rows.dtype().bytes(), 0);
        layout[CopyTasks.FORMAT] = converted ? Formats.of(rows.dtype()) : 0;
        return workspace.upload(MemorySegment.ofArray(layout));
    }

    private static long[] describe(long address, Rows rows, int unit, int step) {
        return CopyTasks.layout(
                JavaKernels.byteOf(address),
                new long[] {rows.outer(), rows.rows(), rows.heads(), rows.rowBytes() / unit},
                new long[] {rows.outerStride(), rows.rowStride(), rows.headStride(), unit},
                unit,
                step);
    }

    private Words room(Rows like) {
        long bytes = count(like) * Formats.rowWords(like) * Long.BYTES;
        return Words.packed(reachable(workspace.reserve(bytes), bytes, Long.BYTES), like);
    }

    private static Words inPlace(Rows rows) {
        return Words.at(reachable(rows.address(), rows.span(), Long.BYTES), rows);
    }

    private boolean isPacked(Rows rows) {
        long step = (long) Formats.rowWords(rows) * Long.BYTES;
        return isInWords(rows)
                && rows.offset() == 0
                && (rows.heads() <= 1 || rows.headStride() == step)
                && (rows.rows() <= 1 || rows.rowStride() == step * rows.heads())
                && (rows.outer() <= 1 || rows.outerStride() == step * rows.heads() * rows.rows());
    }
}
