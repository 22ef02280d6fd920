package io.eyewall.internal.cpu;

import static java.util.Objects.requireNonNull;

import io.eyewall.internal.engine.GradientRunner;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.Side;
import io.eyewall.internal.problem.GradientOperands;
import io.eyewall.kernels.vector.GradientKernel;
import io.eyewall.kernels.vector.RowStatistics;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Runs a backward schedule on the host's cores: the rows' statistics, and then each side. */
final class CpuGradients implements GradientRunner {
    private final Workers workers;
    private final GradientSchedule schedule;
    private final RowStatistics statistics;
    private final Map<Side, List<GradientKernel>> kernels = new EnumMap<>(Side.class);

    CpuGradients(Workers workers, GradientSchedule schedule) {
        this.workers = workers;
        this.schedule = schedule;
        this.statistics = new RowStatistics(schedule);
        for (Side side : Side.values()) {
            kernels.put(
                    side,
                    Stream.generate(() -> new GradientKernel(schedule, side, statistics))
                            .limit(Math.min(
                                    workers.count(), schedule.items(side).size()))
                            .toList());
        }
    }

    @Override
    public void run(GradientOperands operands) {
        workers.forEach(
                schedule.chunks().size(),
                (_, index) -> statistics.fill(operands, schedule.chunks().get(index)));
        kernels.forEach((side, byWorker) -> workers.forEach(
                schedule.items(side).size(),
                (worker, index) ->
                        byWorker.get(worker).run(operands, schedule.items(side).get(index))));
        if (operands.dsinks() != null) {
            statistics.writeSinkGradients(requireNonNull(operands.forward().sinks()), operands.dsinks());
        }
    }
}
