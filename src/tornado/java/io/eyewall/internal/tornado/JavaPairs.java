package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.DType;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Partial;
import io.eyewall.kernels.tornado.MergeTask;
import io.eyewall.kernels.tornado.Settings;
import io.eyewall.kernels.tornado.SmallFloats;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.KernelContext;

/** Joins results, or adds gradients, two at a time on the Java kernels. */
final class JavaPairs {
    private static final int GROUP = 64;

    private JavaPairs() {}

    /** Where a packed result lies. */
    private record Packed(long out, long lse, int format) {
        static Packed of(Packing packing, Partial part) {
            return new Packed(packing.packed(part.out()).address(), packing.scalars(part.lse()), formatOf(part));
        }
    }

    static void merge(JavaEngine engine, List<Partial> parts, Partial into) {
        long rows = Packing.count(into.out());
        int quads = Math.ceilDiv(into.out().dim(), 4);
        try (Workspace workspace = new Workspace(engine)) {
            Packing packing = new Packing(engine, workspace);
            long sizes = workspace.upload(MemorySegment.ofArray(new int[] {(int) rows, quads}));
            int narrowest = Stream.concat(parts.stream(), Stream.of(into))
                    .mapToInt(JavaPairs::formatOf)
                    .min()
                    .orElseThrow();
            float[] tables = Formats.tables(narrowest, Settings.PER_HEAD);
            tables[Settings.MINUS_INFINITY] = Float.NEGATIVE_INFINITY;
            long reals = workspace.upload(MemorySegment.ofArray(tables));
            long totalBytes = rows * quads * 4 * Float.BYTES;
            Packed total = Packed.of(packing, parts.getFirst());
            for (int i = 1; i < parts.size(); i++) {
                Packed first = total;
                Packed second = Packed.of(packing, parts.get(i));
                Packed joined = i + 1 < parts.size()
                        ? new Packed(
                                Packing.reachable(workspace.reserve(totalBytes), totalBytes, Long.BYTES),
                                packing.scalarTarget(rows, null),
                                Formats.of(DType.F32))
                        : new Packed(
                                packing.packedTarget(into.out()).address(),
                                packing.scalarTarget(rows, into.lse()),
                                formatOf(into));
                engine.kernels.launch(
                        rows * quads,
                        GROUP,
                        on -> createPackage(
                                CompiledTask.ID,
                                MergeTask::mergePair,
                                new KernelContext(),
                                on.words(first.out),
                                on.reals(first.lse),
                                on.words(second.out),
                                on.reals(second.lse),
                                on.words(joined.out),
                                on.reals(joined.lse),
                                on.ints(sizes),
                                on.reals(reals),
                                first.format,
                                second.format,
                                joined.format));
                total = joined;
            }
            packing.finish();
        }
    }

    private static int formatOf(Partial part) {
        return Formats.of(part.out().dtype());
    }

    static void add(JavaEngine engine, Rows term, Rows total) {
        int format = Formats.of(term.dtype());
        long quads = Packing.count(total) * Math.ceilDiv(total.dim(), 4);
        try (Workspace workspace = new Workspace(engine)) {
            Packing packing = new Packing(engine, workspace);
            long added = packing.packed(term).address();
            long before = packing.packed(total).address();
            long after = packing.packedTarget(total).address();
            long count = workspace.upload(MemorySegment.ofArray(new int[] {(int) quads}));
            long reals = workspace.upload(MemorySegment.ofArray(Formats.tables(format, SmallFloats.TABLES)));
            engine.kernels.launch(
                    quads,
                    GROUP,
                    on -> createPackage(
                            CompiledTask.ID,
                            MergeTask::addPair,
                            new KernelContext(),
                            on.words(added),
                            on.words(before),
                            on.words(after),
                            on.ints(count),
                            on.reals(reals),
                            format));
            packing.finish();
        }
    }
}
