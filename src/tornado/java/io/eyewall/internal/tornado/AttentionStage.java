package io.eyewall.internal.tornado;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.kernels.tornado.DecodeTask;
import io.eyewall.kernels.tornado.MergeTask;
import io.eyewall.kernels.tornado.PrefillTask;
import io.eyewall.kernels.tornado.Settings;
import io.eyewall.kernels.tornado.SmallFloats;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** The graph of one attention call: upload q and the work table, run prefill, decode and merge, download the result. */
final class AttentionStage implements Stage {
    private static final int MERGE_GROUP = 64;

    final Room room;

    private final Shape shape;
    private final LongArray q;
    private final LongArray out;
    private final FloatArray lse;
    private final FloatArray partials;
    private final IntArray table;
    private final IntArray ints;
    private final FloatArray reals;
    private final WorkerGrid prefillGrid;
    private final WorkerGrid decodeGrid;
    private final WorkerGrid mergeGrid = Stage.newGrid(MERGE_GROUP);

    AttentionStage(Accelerator accelerator, Shape shape, Room room) {
        this.shape = shape;
        this.room = room;
        q = new LongArray(accelerator.checkedLength(shape.queryWords(room.queryRows()), Long.BYTES));
        out = new LongArray(accelerator.checkedLength(shape.outWords(room.queryRows()), Long.BYTES));
        lse = new FloatArray(accelerator.checkedLength(room.queryRows(), Float.BYTES));
        partials = new FloatArray(accelerator.checkedLength(room.workspaceFloats(), Float.BYTES));
        table = new IntArray(accelerator.checkedLength(room.tableWords(), Integer.BYTES));
        ints = new IntArray(accelerator.checkedLength(room.settings(), Integer.BYTES));
        reals = new FloatArray(ints.getSize());
        prefillGrid = Stage.newGrid(shape.prefill().threads());
        decodeGrid = Stage.newGrid(shape.decode().threads());
        SmallFloats.fillTables(reals, shape.format());
        reals.set(Settings.MINUS_INFINITY, Float.NEGATIVE_INFINITY);
    }

    @Override
    public void build(TaskGraph graph, LongArray k, LongArray v) {
        Tile prefill = shape.prefill();
        Tile decode = shape.decode();
        graph.transferToDevice(DataTransferMode.EVERY_EXECUTION, q, table, ints, reals)
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, partials, out, lse);
        if (room.prefill()) {
            graph.task(
                    "prefill",
                    PrefillTask::prefill,
                    new KernelContext(),
                    q,
                    k,
                    v,
                    out,
                    lse,
                    partials,
                    table,
                    ints,
                    reals,
                    shape.format(),
                    shape.queryFormat(),
                    shape.keyFormat(),
                    shape.quads(),
                    shape.valueQuads(),
                    prefill.rows(),
                    prefill.keys(),
                    prefill.threads());
        }
        graph.task(
                        "decode",
                        DecodeTask::decode,
                        new KernelContext(),
                        q,
                        k,
                        v,
                        out,
                        lse,
                        partials,
                        table,
                        ints,
                        reals,
                        shape.format(),
                        shape.queryFormat(),
                        shape.keyFormat(),
                        shape.quads(),
                        shape.valueQuads(),
                        decode.rows(),
                        decode.keys(),
                        decode.threads())
                .task(
                        "merge",
                        MergeTask::merge,
                        new KernelContext(),
                        out,
                        lse,
                        partials,
                        table,
                        ints,
                        reals,
                        shape.format(),
                        shape.valueQuads())
                .transferToHost(DataTransferMode.EVERY_EXECUTION, out, lse);
    }

    @Override
    public Map<String, WorkerGrid> grids() {
        return room.prefill()
                ? Map.of("prefill", prefillGrid, "decode", decodeGrid, "merge", mergeGrid)
                : Map.of("decode", decodeGrid, "merge", mergeGrid);
    }

    @Override
    public long bytes() {
        return Stream.of(q, out, lse, partials, table, ints, reals)
                .mapToLong(TornadoNativeArray::getNumBytesOfSegment)
                .sum();
    }

    /** Fills the arrays for one run. {@code keys} is how K lies in the plan's array. */
    void prepare(Schedule schedule, int[] words, Operands operands, KeyPlan.Strides keys) {
        Heads heads = schedule.problem().heads();
        Scoring scoring = schedule.problem().scoring();
        Stage.resize(
                prefillGrid, (long) schedule.prefill().size() * shape.prefill().threads());
        Stage.resize(
                decodeGrid, (long) schedule.decode().size() * shape.decode().threads());
        Stage.resize(mergeGrid, (long) schedule.merges().size() * heads.query() * shape.valueQuads());
        Staging.pack(operands.q(), q.getSegment());
        MemorySegment.copy(words, 0, table.getSegment(), JAVA_INT, 0, words.length);
        ints.set(Settings.PACK, schedule.pack());
        ints.set(Settings.QUERY_HEADS, heads.query());
        ints.set(Settings.QUERY_ROWS, operands.q().rows());
        ints.set(Settings.KEY_BASE, keys.base());
        ints.set(Settings.KEY_OUTER_STRIDE, keys.outer());
        ints.set(Settings.KEY_ROW_STRIDE, keys.row());
        ints.set(Settings.KEY_HEAD_STRIDE, keys.head());
        ints.set(
                Settings.HAS_STEPS,
                scoring.softcap() > 0 || scoring.alibi() || !scoring.steps().isEmpty() ? 1 : 0);
        reals.set(Settings.SCALE, scoring.scale());
        reals.set(Settings.SOFTCAP, scoring.softcap());
        reals.set(Settings.KEY_UNIT, operands.k().unit());
        reals.set(Settings.VALUE_UNIT, operands.v().unit());
        for (int head = 0; head < heads.query(); head++) {
            reals.set(Settings.PER_HEAD + 2 * head, perHead(operands.slopes(), head, 0));
            reals.set(Settings.PER_HEAD + 2 * head + 1, perHead(operands.sinks(), head, Float.NEGATIVE_INFINITY));
        }
        StepCode.write(scoring.steps(), heads.query(), ints, reals);
    }

    void collect(Operands operands) {
        Staging.unpack(out.getSegment(), operands.out());
        if (operands.lse() != null) {
            Staging.unpackScalars(lse.getSegment(), operands.lse());
        }
    }

    private static float perHead(@Nullable View values, int head, float absent) {
        return values == null
                ? absent
                : values.storage().segment().get(JAVA_FLOAT_UNALIGNED, (values.offset() + head) * Float.BYTES);
    }
}
