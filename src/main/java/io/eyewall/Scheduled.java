package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Planner;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Problem;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** An attention planned for one batch and loaded on its device: what {@link Plan} and {@link StepPlan} share. */
final class Scheduled {
    private final Device device;
    private final Attention attention;
    private final Schedule schedule;
    private final Runner runner;
    private final List<Long> outShape;
    private final List<Long> lseShape;
    private final List<View> maskTables;
    private final long maskVersion;

    /** {@code layers} is 0 without a cache. */
    Scheduled(Device device, Attention attention, Problem problem, List<Long> outShape, int layers, Runner runner) {
        this.device = device;
        this.attention = attention;
        this.runner = runner;
        this.outShape = outShape;
        this.lseShape = Result.lseShape(outShape);
        requirePerHead(
                "alibi_slopes", attention.slopes(), layers, problem.heads().query());
        requirePerHead("sinks", attention.sinks(), layers, problem.heads().query());
        useTables(problem);
        this.maskTables = problem.scoring().steps().maskTables();
        this.maskVersion = currentMaskVersion();
        this.schedule = Planner.plan(problem, device.engine().tiling(problem));
        runner.load(schedule);
    }

    Schedule schedule() {
        return schedule;
    }

    List<Long> outShape() {
        return outShape;
    }

    Object recordingKey() {
        return List.of(attention, runner.recordingKey());
    }

    /** Whether a mask's tensors are certain to hold what they held when blocks were chosen. */
    boolean isMaskUnchanged() {
        return maskVersion == currentMaskVersion()
                && maskTables.stream().noneMatch(table -> table.storage().isBorrowed());
    }

    void requireCurrentMask() {
        requireState(maskVersion == currentMaskVersion(), "a tensor that the mask looks up has changed: plan again");
    }

    void run(int layer, Rows q, Rows k, Rows v, Tensor out, @Nullable Tensor lse) {
        Problem problem = schedule.problem();
        useTables(problem);
        requireCurrentMask();
        out.requireForm("out", problem.heads().dtype(), outShape);
        Rows output = out.rows(device, "out");
        require(
                !problem.vectorised()
                        || (q.isVectorised() && k.isVectorised() && v.isVectorised() && output.isVectorised()),
                "this plan needs q, k, v and out with every row aligned to 16 bytes");
        require(!output.overlaps(q) && !output.overlaps(k) && !output.overlaps(v), "out overlaps q, k or v");
        Rows logs = null;
        if (lse != null) {
            lse.requireForm("lse", DType.F32, lseShape);
            logs = Rows.ofScalars("lse", lse.readable(device, "lse"));
            require(
                    !logs.overlaps(output) && !logs.overlaps(q) && !logs.overlaps(k) && !logs.overlaps(v),
                    "lse overlaps q, k, v or out");
            lse.markWritten(device, "lse");
        }
        out.markWritten(device, "out");
        runner.run(new Operands(
                q,
                k,
                v,
                output,
                logs,
                ofLayer("alibi_slopes", attention.slopes(), layer),
                ofLayer("sinks", attention.sinks(), layer)));
    }

    private void useTables(Problem problem) {
        for (View table : problem.scoring().steps().tables()) {
            device.use("a bias, mask or look-up tensor", table.storage());
        }
        if (problem.indices() != null) {
            device.use("indices", problem.indices().view().storage());
        }
    }

    private long currentMaskVersion() {
        long sum = 0;
        for (View table : maskTables) {
            sum += table.storage().version();
        }
        return sum;
    }

    private void requirePerHead(String name, @Nullable View view, long layers, long heads) {
        if (view != null) {
            device.use(name, view.storage());
            require(
                    view.shape().equals(List.of(heads))
                            || (layers > 0 && view.shape().equals(List.of(layers, heads))),
                    "%s is %s, but there are %d query heads",
                    name,
                    view.shape(),
                    heads);
        }
    }

    private @Nullable View ofLayer(String name, @Nullable View view, int layer) {
        if (view == null) {
            return null;
        }
        device.use(name, view.storage());
        return view.rank() == 1 ? view : view.select(0, layer);
    }
}
