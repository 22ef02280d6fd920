package io.eyewall.internal.problem;

import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import org.jspecify.annotations.Nullable;

/**
 * The tensors of one run, already checked against its problem.
 *
 * @param slopes ALiBi's, one contiguous F32 a query head
 * @param sinks likewise
 * @param shifts what {@link Centring} took from each query's products, unless nothing was or nothing could tell
 */
public record Operands(
        Rows q,
        Rows k,
        Rows v,
        Rows out,
        @Nullable Rows lse,
        @Nullable View slopes,
        @Nullable View sinks,
        @Nullable Rows shifts) {
    public Operands(Rows q, Rows k, Rows v, Rows out, @Nullable Rows lse, @Nullable View slopes, @Nullable View sinks) {
        this(q, k, v, out, lse, slopes, sinks, null);
    }
}
