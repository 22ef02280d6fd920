package io.eyewall.ranks;

import static io.eyewall.internal.Checks.requireState;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Gradients;
import io.eyewall.Parts;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.Tensor;
import io.eyewall.ranks.Scheme.Upstream;
import java.util.function.BiFunction;

/** One rank's part of an attention, planned for tensors of certain forms. A {@link Scope} that it was made in frees its memory too. */
public final class ShardedPlan implements AutoCloseable {
    private final Group group;
    private final String kind;
    private final Pieces pieces = new Pieces();
    private final Whole whole;
    private final Scheme scheme;
    private final int number;

    private record Planned(Whole whole, Scheme scheme) {}

    ShardedPlan(
            Sharding sharding,
            String kind,
            BiFunction<Whole, Pieces, Scheme> planner,
            Attention attention,
            Tensor q,
            Tensor k,
            Tensor v) {
        this.group = sharding.group;
        this.kind = kind;
        try {
            Planned planned = group.agreement.reach("the plan of " + kind, terms -> {
                Whole checked = new Whole(sharding, attention, q, k, v);
                terms.addAll(checked.describe());
                return new Planned(checked, planner.apply(checked, pieces));
            });
            this.whole = planned.whole;
            this.scheme = planned.scheme;
        } catch (RuntimeException e) {
            pieces.close();
            throw e;
        }
        this.number = group.nextNumber();
    }

    /** Collective. The result for this rank's queries: out {@code [tokens, H, Dv]} and lse {@code [H, tokens]}. */
    public Result forward(Tensor q, Tensor k, Tensor v) {
        group.agreement.check("the forward pass of plan " + number, _ -> requireInputs(q, k, v));
        return group.peers.collectively(scope -> {
            Result result = newResult();
            scheme.forward(whole.aligned(q), whole.aligned(k, v), result);
            return scope.keep(result);
        });
    }

    /**
     * For a ring, the same result from the keys and values of one rank after another. It makes the same launches and no transfer,
     * so it can time a rank on its own.
     */
    public Result forwardAlone(Tensor q, Tensor allKeys, Tensor allValues) {
        requireState(scheme instanceof Ring, "only a rank of a ring can run alone");
        pieces.requireUsable();
        whole.requireInputs(q, allKeys, allValues, whole.keys.firstRow(whole.keys.sequences()));
        try (Scope scope = whole.device.scope()) {
            Result result = newResult();
            ((Ring) scheme).forwardAlone(whole.aligned(q), whole.aligned(allKeys, allValues), result);
            return scope.keep(result);
        }
    }

    /** Collective. The gradients by this rank's q, k and v. Every rank gets the whole of {@code dsinks}, and of what the attention {@linkplain Attention#learning learns}. */
    public Gradients backward(Tensor q, Tensor k, Tensor v, Result forward, Tensor dout) {
        return backward(new Upstream(q, forward, dout, null), k, v);
    }

    /** Collective. The same for a loss that depends on {@code lse} too. */
    public Gradients backward(Tensor q, Tensor k, Tensor v, Result forward, Tensor dout, Tensor dlse) {
        return backward(new Upstream(q, forward, dout, dlse), k, v);
    }

    private Gradients backward(Upstream upstream, Tensor k, Tensor v) {
        group.agreement.check("the backward pass of plan " + number, terms -> {
            requireInputs(upstream.q(), k, v);
            Parts.requireBackward(whole.attention, whole.problem, k);
            whole.requireQueries("out", upstream.forward().out(), whole.heads.valueDim());
            whole.requireQueries("dout", upstream.dout(), whole.heads.valueDim());
            long[] lseShape = {whole.heads.query(), whole.queries.tokens(group.rank())};
            whole.requireForm("lse", upstream.forward().lse(), DType.F32, lseShape);
            if (upstream.dlse() != null) {
                whole.requireForm("dlse", upstream.dlse(), DType.F32, lseShape);
                terms.add("a dlse");
            }
        });
        return group.peers.collectively(scope -> {
            Gradients into = new Gradients(zerosLike(upstream.q()), zerosLike(k), zerosLike(v), null);
            SharedGradients shared = new SharedGradients(whole);
            scheme.backward(upstream, new Whole.Keys(k, v), into, shared);
            return scope.keep(new Gradients(into.dq(), into.dk(), into.dv(), shared.finish()));
        });
    }

    @Override
    public void close() {
        pieces.close();
    }

    @Override
    public String toString() {
        return "%s, rank %d of %d: %s".formatted(kind, group.rank(), group.size(), pieces);
    }

    private void requireInputs(Tensor q, Tensor k, Tensor v) {
        pieces.requireUsable();
        whole.requireInputs(q, k, v, whole.keys.tokens(group.rank()));
    }

    private Result newResult() {
        int tokens = whole.queries.tokens(group.rank());
        return Parts.allocateResult(
                whole.device, whole.heads.dtype(), tokens, whole.heads.query(), whole.heads.valueDim());
    }

    private Tensor zerosLike(Tensor tensor) {
        return whole.device.zeros(tensor.dtype(), tensor.shape());
    }
}
