package io.eyewall.internal.tornado;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Phase;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.kernels.tornado.DecodeTask;
import io.eyewall.kernels.tornado.MergeTask;
import io.eyewall.kernels.tornado.MmaTask;
import io.eyewall.kernels.tornado.PrefillTask;
import io.eyewall.kernels.tornado.Settings;
import io.eyewall.kernels.tornado.SmallFloats;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.common.TaskPackage;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** The prefill, decode and merge tasks of one attention call, with the arrays that only they use. */
final class AttentionKernels {
    final FloatArray lse;
    final FloatArray partials;
    final IntArray table;
    final IntArray ints;
    final FloatArray reals;
    final WorkerGrid prefillGrid;
    final WorkerGrid decodeGrid;
    final WorkerGrid mergeGrid = Stage.newGrid(MergeTask.GROUP);
    private final Shape shape;

    AttentionKernels(Accelerator accelerator, Shape shape, Room room) {
        this.shape = shape;
        lse = new FloatArray(accelerator.checkedLength(room.queryRows(), Float.BYTES));
        partials = new FloatArray(accelerator.checkedLength(Math.max(1, room.workspaceFloats()), Float.BYTES));
        table = new IntArray(accelerator.checkedLength(room.tableWords(), Integer.BYTES));
        ints = new IntArray(accelerator.checkedLength(room.settings(), Integer.BYTES));
        reals = new FloatArray(ints.getSize());
        prefillGrid = Stage.newGrid(shape.prefill().threads());
        decodeGrid = Stage.newGrid(shape.decode().threads());
        SmallFloats.fillTables(reals, shape.format());
        reals.set(Settings.MINUS_INFINITY, Float.NEGATIVE_INFINITY);
    }

    TaskPackage attend(String id, Phase phase, LongArray q, LongArray k, LongArray v, LongArray out) {
        Tile tile = shape.tile(phase);
        if (shape.tensorCores()) {
            return TaskPackage.createPackage(
                    id,
                    MmaTask::attend,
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
                    WorkTable.headerOf(phase),
                    shape.format(),
                    shape.quads(),
                    shape.valueQuads(),
                    tile.rows(),
                    tile.keys(),
                    tile.threads());
        }
        return TaskPackage.createPackage(
                id,
                phase == Phase.PREFILL ? PrefillTask::prefill : DecodeTask::decode,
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
                tile.rows(),
                tile.keys(),
                tile.threads());
    }

    TaskPackage merge(String id, LongArray out) {
        return TaskPackage.createPackage(
                id,
                MergeTask::merge,
                new KernelContext(),
                out,
                lse,
                partials,
                table,
                ints,
                reals,
                shape.format(),
                shape.valueQuads());
    }

    /** Fills the arrays for one run. {@code keys} is how K lies in its array. */
    void prepare(Schedule schedule, int[] words, Operands operands, KeyPlan.Strides keys) {
        Heads heads = schedule.problem().heads();
        Scoring scoring = schedule.problem().scoring();
        Stage.resize(
                prefillGrid, (long) schedule.prefill().size() * shape.prefill().threads());
        Stage.resize(
                decodeGrid, (long) schedule.decode().size() * shape.decode().threads());
        Stage.resize(
                mergeGrid,
                (long) schedule.merges().size() * heads.query() * shape.valueQuads() * MergeTask.THREADS_A_QUAD);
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

    /** Whether both were prepared for the same work, so that either can do it. */
    boolean isLike(AttentionKernels other) {
        return shape.equals(other.shape)
                && lse.getSize() == other.lse.getSize()
                && partials.getSize() == other.partials.getSize()
                && table.getSegment().mismatch(other.table.getSegment()) < 0
                && ints.getSegment().mismatch(other.ints.getSegment()) < 0
                && reals.getSegment().mismatch(other.reals.getSegment()) < 0;
    }

    private static float perHead(@Nullable View values, int head, float absent) {
        return values == null
                ? absent
                : values.storage().segment().get(JAVA_FLOAT_UNALIGNED, (values.offset() + head) * Float.BYTES);
    }
}
