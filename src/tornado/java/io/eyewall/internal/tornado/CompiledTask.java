package io.eyewall.internal.tornado;

import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;

/** The one task of a graph, which TornadoVM has compiled and keeps in a plan that never executes. */
record CompiledTask(Accelerator accelerator, String name, TornadoExecutionPlan plan, Internals.Code code)
        implements AutoCloseable {
    static final String ID = "kernel";

    private static final AtomicLong GRAPHS = new AtomicLong();

    /** {@code adding} gives a graph its task {@link #ID}. */
    static CompiledTask of(Accelerator accelerator, int group, String openClFlags, Consumer<TaskGraph> adding) {
        return accelerator.call(() -> {
            TaskGraph graph = new TaskGraph("eyewall" + GRAPHS.incrementAndGet());
            String name = graph.getTaskGraphName() + "." + ID;
            adding.accept(graph);
            ImmutableTaskGraph snapshot = graph.snapshot();
            TornadoExecutionPlan plan = new TornadoExecutionPlan(snapshot);
            try {
                plan.withDevice(accelerator.device)
                        .withCompilerFlags(TornadoVMBackendType.OPENCL, openClFlags)
                        .withGridScheduler(new GridScheduler(name, Grids.of(group, group)))
                        .withPreCompilation();
                return new CompiledTask(accelerator, name, plan, accelerator.internals.codeOf(plan, snapshot));
            } catch (RuntimeException e) {
                accelerator.close(plan);
                throw e;
            }
        });
    }

    @Override
    public void close() {
        accelerator.close(plan);
    }
}
