package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.internal.engine.GradientRunner;
import io.eyewall.internal.gpu.Scratch;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.GradientTable;
import io.eyewall.internal.plan.Side;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.GradientOperands;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.score.Derivative;
import io.eyewall.internal.score.ScoreSteps;
import io.eyewall.kernels.tornado.Form;
import io.eyewall.kernels.tornado.GradientTask;
import io.eyewall.kernels.tornado.Settings;
import io.eyewall.kernels.tornado.StatisticsTasks;
import uk.ac.manchester.tornado.api.KernelContext;

/** Runs a backward schedule on the Java kernels: the rows' statistics, each side, and the sinks. */
final class JavaGradients implements GradientRunner {
    private static final int GROUP = 64;

    private final JavaEngine engine;
    private final GradientSchedule schedule;
    private final StepCode code;
    private final Scratch table;
    private final Workspace workspace;

    JavaGradients(JavaEngine engine, GradientSchedule schedule) {
        this.engine = engine;
        this.schedule = schedule;
        ScoreSteps steps = schedule.problem().scoring().steps();
        code = new StepCode(
                steps, Derivative.of(steps), schedule.problem().heads().query());
        workspace = new Workspace(engine);
        table = new Scratch(engine);
        table.upload(GradientTable.encode(schedule));
    }

    @Override
    public void run(GradientOperands operands) {
        Operands forward = operands.forward();
        Heads heads = schedule.problem().heads();
        int format = Formats.of(heads.dtype());
        int valueQuads = Math.ceilDiv(heads.valueDim(), 4);
        long rows = Packing.count(forward.q());

        Packing packing = new Packing(engine, workspace);
        Words keys = packing.packed(forward.k());
        long k = keys.address();
        long q = packing.packed(forward.q()).address();
        long v = packing.packed(forward.v()).address();
        long out = packing.packed(forward.out()).address();
        long dout = packing.packed(operands.dout()).address();
        long lse = packing.scalars(operands.lse());
        long dq = packing.packedTarget(operands.dq()).address();
        long dk = packing.packedTarget(operands.dk()).address();
        long dv = packing.packedTarget(operands.dv()).address();
        View sinks = operands.dsinks();
        long dsinks = sinks == null
                ? 0
                : packing.packedTarget(Rows.of("dsinks", sinks.expanded(3))).address();
        long statistics = workspace.reserve(rows * StatisticsTasks.FLOATS * Float.BYTES);
        RunSettings settings = new RunSettings(schedule.problem(), code, forward, keys);
        settings.ints[Settings.ALL_QUERY_ROWS] = (int) rows;
        RunSettings.Uploaded at = settings.upload(workspace, packing);

        engine.kernels.launch(
                rows,
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        StatisticsTasks::prepare,
                        new KernelContext(),
                        on.words(out),
                        on.words(dout),
                        on.reals(lse),
                        on.reals(statistics),
                        on.ints(at.ints()),
                        on.reals(at.reals()),
                        format,
                        valueQuads));
        Tile tile = schedule.tiling().keys().tile();
        long data =
                Form.data(format, format, format, Math.ceilDiv(heads.dim(), 4), valueQuads, code.registers(), false);
        for (Side side : Side.values()) {
            engine.kernels.launch(
                    (long) schedule.items(side).size() * tile.threads(),
                    tile.threads(),
                    on -> createPackage(
                            CompiledTask.ID,
                            GradientTask::sum,
                            new KernelContext(),
                            on.words(side.own(q, k)),
                            on.words(side.own(dout, v)),
                            on.words(side.other(q, k)),
                            on.words(side.other(dout, v)),
                            on.words(side.own(dq, dk)),
                            on.words(dv),
                            on.reals(statistics),
                            on.ints(table.address()),
                            on.ints(at.ints()),
                            on.reals(at.reals()),
                            data,
                            Form.work(tile, GradientTable.headerOf(side))));
        }
        if (sinks != null) {
            engine.kernels.launch(
                    (long) heads.query() * GROUP,
                    GROUP,
                    on -> createPackage(
                            CompiledTask.ID,
                            StatisticsTasks::sinks,
                            new KernelContext(),
                            on.reals(statistics),
                            on.reals(dsinks),
                            on.ints(at.ints()),
                            on.reals(at.reals()),
                            GROUP));
        }
        packing.finish();
    }

    @Override
    public void close() {
        table.close();
        workspace.close();
    }
}
