package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.CacheMemory.Layer;
import io.eyewall.internal.cache.Gaps;
import io.eyewall.internal.memory.Rows;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * An attention planned once for a {@link Step}, and run for each layer. {@link #toString} says which kernels and splits
 * it uses, and why.
 */
public final class StepPlan {
    private final Step step;
    private final PageBank bank;
    private final Scheduled scheduled;
    private final Gaps gaps;
    private final Lookups lookups;

    StepPlan(Step step, PageBank bank, Scheduled scheduled, Gaps gaps) {
        this(step, bank, scheduled, gaps, scheduled.lookups());
    }

    private StepPlan(Step step, PageBank bank, Scheduled scheduled, Gaps gaps, Lookups lookups) {
        this.step = step;
        this.bank = bank;
        this.scheduled = scheduled;
        this.gaps = gaps;
        this.lookups = lookups;
    }

    /** The same plan with one layer's {@linkplain Attention#sinks sinks}. It plans nothing, so a {@link Replay}'s body may call it. */
    public StepPlan sinks(Tensor logits) {
        return with(() -> lookups.withSinks(logits));
    }

    /** Likewise with one layer's slopes, for an attention that was planned with {@linkplain Attention#alibi ALiBi}. */
    public StepPlan alibi(Tensor slopes) {
        return with(() -> lookups.withSlopes(slopes));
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
            Layer stored = cache.memory().layer(layer);
            require(
                    stored.bank().equals(bank),
                    "this plan is for layers with other heads, pages or a window than layer %d",
                    layer);
            step.requireFilled(stored.shape().owner());
            gaps.requireNone(stored.shape().owner());
            Rows queries = step.queries(stored.shape().heads(), q);
            Rows results = step.results(stored.shape().heads(), out);
            Rows logs = scheduled.checkResults(List.of(queries), out, lse);
            Lookups.PerHead perHead = lookups.ofLayer(layer);
            cache.memory()
                    .inOwnType(
                            stored,
                            queries,
                            results,
                            (from, to) -> scheduled.launch(
                                    perHead,
                                    from,
                                    stored.pages(),
                                    rows -> cache.memory().centres().shifts(stored.shape(), rows),
                                    to,
                                    logs));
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
                bank,
                step.recordingKey(),
                scheduled.recordingKey(),
                lookups.perHead(),
                gaps.byLayer().keySet());
    }

    private StepPlan with(Supplier<Lookups> changed) {
        return new StepPlan(
                step, bank, scheduled, gaps, step.cache().device().custody().peek(changed));
    }
}
