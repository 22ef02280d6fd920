package io.eyewall;

import io.eyewall.internal.cache.Gaps;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Pages;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An attention planned once for a {@link Step}, and run for each layer. {@link #toString} says which kernels and splits
 * it uses, and why.
 */
public final class StepPlan {
    private final Step step;
    private final Scheduled scheduled;

    private final Gaps gaps;

    StepPlan(Step step, Scheduled scheduled, Gaps gaps) {
        this.gaps = gaps;
        this.step = step;
        this.scheduled = scheduled;
    }

    public Step step() {
        return step;
    }

    /** Attention of q {@code [tokens, H, D]} over a layer, into out {@code [tokens, H, Dv]}. Append to the layer first. */
    public void run(int layer, Tensor q, Tensor out) {
        run(layer, q, out, null);
    }

    /** Also writes {@code lse}, F32 {@code [H, tokens]}, unless it is null. */
    public void run(int layer, Tensor q, Tensor out, @Nullable Tensor lse) {
        KvCache cache = step.cache();
        cache.device().custody().launch(() -> {
            step.requireCurrent();
            Pages pages = cache.memory().layer(layer);
            step.requireFilled(layer);
            gaps.requireNone(layer);
            Rows queries = step.queries(q);
            Rows results = step.results(out);
            Rows logs = scheduled.checkResults(List.of(queries), out, lse);
            cache.memory().inOwnType(queries, results, (from, to) -> scheduled.launch(layer, from, pages, to, logs));
            results.written();
        });
    }

    /** The most pieces into which any query's keys are divided. */
    public int splits() {
        return scheduled.schedule().splits();
    }

    @Override
    public String toString() {
        return scheduled.schedule().describe();
    }

    /** Checks that it can run, and returns what a replay must find unchanged. */
    Object recordingKey() {
        step.requireCurrent();
        scheduled.lookups().use();
        return List.of(
                step.recordingKey(), scheduled.recordingKey(), gaps.byLayer().keySet());
    }
}
