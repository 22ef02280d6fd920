package io.eyewall.internal.tornado;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.util.Objects.requireNonNull;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.Moves;
import io.eyewall.internal.engine.Moves.Move;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.kernels.tornado.CacheTasks;
import io.eyewall.kernels.tornado.EncodeTask;
import io.eyewall.kernels.tornado.SmallFloats;
import io.eyewall.kernels.tornado.Stored;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** The graph that quantises one or two host tensors into a plan's K and V. */
final class EncodeStage implements Stage {
    private final List<Part> parts = new ArrayList<>();

    /** What one tensor's task compiles in, and how many source rows and moves its arrays hold. */
    record Form(int format, int quads, int codeFormat, long sourceRows, long moves, int heads) {}

    private record Part(Form form, LongArray source, IntArray ints, FloatArray reals, WorkerGrid grid) {}

    EncodeStage(Accelerator accelerator, List<Form> forms) {
        for (Form form : forms) {
            long groups = Math.ceilDiv(form.moves, Coding.BLOCK) * form.heads;
            FloatArray reals = new FloatArray(accelerator.checkedLength(EncodeTask.GIVEN_SCALES + groups, Float.BYTES));
            SmallFloats.fillTables(reals, form.format);
            parts.add(new Part(
                    form,
                    new LongArray(accelerator.checkedLength(
                            form.sourceRows * Stored.rowWords(form.quads, form.format), Long.BYTES)),
                    new IntArray(accelerator.checkedLength(
                            EncodeTask.MOVES + 2 * (form.moves + Coding.BLOCK), Integer.BYTES)),
                    reals,
                    Stage.newGrid(Coding.BLOCK)));
        }
    }

    @Override
    public void build(TaskGraph graph, LongArray k, LongArray v) {
        for (int i = 0; i < parts.size(); i++) {
            Part part = parts.get(i);
            graph.transferToDevice(DataTransferMode.EVERY_EXECUTION, part.source, part.ints, part.reals)
                    .task(
                            "encode" + i,
                            EncodeTask::encode,
                            new KernelContext(),
                            part.source,
                            i == 0 ? k : v,
                            part.ints,
                            part.reals,
                            part.form.format,
                            part.form.quads,
                            part.form.codeFormat);
        }
        graph.task("touch", CacheTasks::touch, new KernelContext(), k, v);
    }

    @Override
    public Map<String, WorkerGrid> grids() {
        Map<String, WorkerGrid> grids = new HashMap<>(Map.of("touch", Stage.newGrid(1)));
        IntStream.range(0, parts.size()).forEach(i -> grids.put("encode" + i, parts.get(i).grid));
        return grids;
    }

    @Override
    public long bytes() {
        return parts.stream()
                .flatMap(part -> Stream.of(part.source, part.ints, part.reals))
                .mapToLong(TornadoNativeArray::getNumBytesOfSegment)
                .sum();
    }

    /** Fills the arrays for one run. {@code target} is how the results lie in the plan's arrays. */
    void prepare(List<Move> moves, List<Mover.Pair> pairs, KeyPlan.Strides target) {
        for (int i = 0; i < parts.size(); i++) {
            prepare(parts.get(i), moves, pairs.get(i), target);
        }
    }

    private static void prepare(Part part, List<Move> moves, Mover.Pair pair, KeyPlan.Strides target) {
        Rows from = pair.from();
        Codes codes = requireNonNull(pair.to().codes());
        Staging.pack(from, part.source.getSegment());
        Stage.resize(part.grid, (long) Sizes.roundUp(moves.size(), Coding.BLOCK) * from.heads());
        part.ints.set(EncodeTask.COUNT, moves.size());
        part.ints.set(EncodeTask.HEADS, from.heads());
        part.ints.set(EncodeTask.CHANNELS, from.dim());
        part.ints.set(EncodeTask.HADAMARD, Integer.numberOfTrailingZeros(codes.hadamard()));
        part.ints.set(EncodeTask.HEAD_STRIDE, target.head());
        part.ints.set(EncodeTask.SHARES_SCALE, codes.coding().isFp8Attention() ? 1 : 0);
        for (int c = 0; c < from.dim(); c++) {
            part.reals.set(EncodeTask.FACTORS + c, (codes.hadamard() > 1 ? Coding.sign(c) : 1) / codes.unit());
        }
        for (int i = 0; i < moves.size(); i++) {
            Move move = moves.get(i);
            part.ints.set(
                    EncodeTask.MOVES + 2 * i,
                    move.fromOuter() == Moves.NOWHERE
                            ? -1
                            : (move.fromOuter() * from.rows() + move.fromRow()) * from.heads());
            part.ints.set(
                    EncodeTask.MOVES + 2 * i + 1,
                    move.toOuter() == Moves.NOWHERE
                            ? -1
                            : target.base() + move.toOuter() * target.outer() + move.toRow() * target.row());
        }
        Rows scales = pair.scales();
        for (int group = 0; scales != null && group < moves.size() / Coding.BLOCK * from.heads(); group++) {
            Move move = moves.get(group / from.heads() * Coding.BLOCK);
            long at = scales.at(move.sequence(), move.position() / Coding.BLOCK, group % from.heads());
            part.reals.set(
                    EncodeTask.GIVEN_SCALES + group, scales.storage().segment().get(JAVA_FLOAT_UNALIGNED, at));
        }
    }
}
