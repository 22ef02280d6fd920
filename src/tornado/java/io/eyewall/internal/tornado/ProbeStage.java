package io.eyewall.internal.tornado;

import io.eyewall.internal.engine.Probe;
import io.eyewall.kernels.tornado.ProbeTasks;
import java.util.List;
import java.util.Map;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** The graph of a {@link Probe}, over a plan's K and V. */
record ProbeStage(boolean copies, WorkerGrid grid) implements Stage {
    private static final int GROUP = 128;
    private static final int GROUPS_A_PROCESSOR = 16;
    private static final int TURNS = 4096;

    static Probe copy(Accelerator accelerator) {
        int words = Probe.COPY_BYTES / 2 / Long.BYTES; // half, as a small device's arrays may hold no more
        return probe(accelerator, true, words, words / ProbeTasks.WORDS_A_THREAD, 2.0 * words * Long.BYTES);
    }

    /** In F32, as not every back end has anything faster. */
    static Probe products(Accelerator accelerator) {
        int threads = accelerator.processors() * GROUPS_A_PROCESSOR * GROUP;
        return probe(accelerator, false, threads, threads, 2.0 * threads * ProbeTasks.CHAINS * TURNS);
    }

    private static Probe probe(Accelerator accelerator, boolean copies, int words, int threads, double amount) {
        ProbeStage stage = new ProbeStage(copies, Stage.newGrid(GROUP));
        Stage.resize(stage.grid, threads);
        KeyPlan plan = new KeyPlan(accelerator, words, words, List.of(stage));
        plan.k.set(0, TURNS);
        plan.upload();
        return new Probe(amount, () -> plan.run(stage), plan::close);
    }

    @Override
    public void build(TaskGraph graph, LongArray k, LongArray v) {
        if (copies) {
            graph.task("probe", ProbeTasks::copy, new KernelContext(), k, v, GROUP);
        } else {
            graph.task("probe", ProbeTasks::multiplyAdd, new KernelContext(), k, v);
        }
    }

    @Override
    public Map<String, WorkerGrid> grids() {
        return Map.of("probe", grid);
    }

    @Override
    public long bytes() {
        return 0;
    }
}
