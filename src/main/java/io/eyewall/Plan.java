package io.eyewall;

import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.problem.Problem;
import org.jspecify.annotations.Nullable;

/** An attention planned for tensors of certain shapes. {@link #toString} says which kernels and splits it uses, and why. */
public final class Plan implements AutoCloseable {
    private final Device device;
    private final Attention attention;
    private final Batch batch;
    private final Inputs planned;
    private final Scheduled scheduled;
    private final Runnable closer;
    private boolean closed;

    Plan(Device device, Attention attention, Batch batch, Inputs inputs) {
        this.device = device;
        this.attention = attention;
        this.batch = batch;
        this.planned = inputs;
        Problem problem = attention.problem(
                inputs.heads(), batch.layout(inputs.q(), inputs.k()), inputs.vectorised(), batch.isDense());
        problem.requirePages(
                inputs.k().outer(),
                "block_table[%d][%d] is %d, but k has " + inputs.k().outer() + " pages");
        Runner runner = device.engine().newRunner();
        this.closer = device.onClose(runner::close);
        try {
            this.scheduled = new Scheduled(device, attention, problem, inputs.outShape(), 0, runner);
        } catch (RuntimeException e) {
            closer.run();
            throw e;
        }
    }

    /** Runs into a new result. */
    public Result run(Tensor q, Tensor k, Tensor v) {
        return device.call(() -> Result.compute(
                device,
                planned.heads().dtype(),
                scheduled.outShape(),
                result -> run(q, k, v, result.out(), result.lse())));
    }

    /** Runs into the caller's tensors, and allocates nothing. {@code lse} may be null. */
    public void run(Tensor q, Tensor k, Tensor v, Tensor out, @Nullable Tensor lse) {
        device.run(() -> {
            requireState(!closed, "the plan is closed");
            DType dtype = planned.heads().dtype();
            q.requireForm("q", dtype, planned.shapes().get(0));
            k.requireForm("k", dtype, planned.shapes().get(1));
            v.requireForm("v", dtype, planned.shapes().get(2));
            scheduled.run(0, q.rows(device, "q"), k.rows(device, "k"), v.rows(device, "v"), out, lse);
        });
    }

    /** The most pieces into which any query's keys are divided. */
    public int splits() {
        return scheduled.schedule().splits();
    }

    @Override
    public void close() {
        device.release(() -> {
            closed = true;
            closer.run();
        });
    }

    @Override
    public String toString() {
        return scheduled.schedule().describe();
    }

    boolean fits(Attention otherAttention, Batch otherBatch, Inputs inputs) {
        return attention.equals(otherAttention)
                && batch.equals(otherBatch)
                && planned.sameForm(inputs)
                && scheduled.isMaskUnchanged();
    }
}
