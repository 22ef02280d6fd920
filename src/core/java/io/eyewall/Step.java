package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.cache.Gaps;
import io.eyewall.internal.cache.PageList;
import io.eyewall.internal.cache.Placement;
import io.eyewall.internal.cache.Reservation;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Problem;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * New tokens for some sequences of a {@link KvCache}, with pages reserved for them. Its tensors are ragged: {@code
 * [tokens, heads, size]}, one sequence after another, in F32, F16 or BF16 whatever the cache's type. It and its plans last until it is closed, the cache
 * takes another, or one of its sequences is truncated.
 *
 * <p>No call reads a slot that its sequence did not write. {@link #close} takes an unfinished step's tokens back. So does any
 * other end of a step, if no layer has them. If only some layers have, they stay, and attention over them in the others is refused.
 */
public final class Step implements AutoCloseable {
    private final KvCache cache;
    private final Reservation reservation;
    private final Heads heads;
    private final Placement placement;
    private final List<List<PageList.Gap>> gaps;
    private @Nullable Layers traced;
    private int plans;

    /** The layers that some calls append to, and those that they need appended to before. */
    record Layers(BitSet filled, BitSet needed) {}

    Step(KvCache cache, Reservation reservation) {
        this.cache = cache;
        this.reservation = reservation;
        this.heads = cache.memory().shape().heads();
        this.placement = Placement.of(reservation, cache.memory().shape().pageSize());
        this.gaps = reservation.lists().stream().map(PageList::gaps).toList();
        cache.memory().prepare(placement.moves(), reservation.copies());
    }

    /** The new tokens of all its sequences. */
    public int tokens() {
        return placement.moves().size();
    }

    /** Stores a layer's new keys and values. Keys get the cache's rotary embedding, if it has one. */
    public void append(int layer, Tensor k, Tensor v) {
        require(!heads.isLatent(), "a latent cache has no values of their own: append the latents alone");
        store(layer, k, v);
    }

    /** The same for MLA's latents, {@code [tokens, 1, 576]}. */
    public void append(int layer, Tensor latents) {
        require(heads.isLatent(), "this cache is not MLA's: append both k and v");
        store(layer, latents, null);
    }

    private void store(int layer, Tensor k, @Nullable Tensor v) {
        cache.device().custody().launch(() -> {
            requireCurrent();
            requireState(
                    !reservation.isShared(),
                    "a sequence of this step has been forked, so its tokens cannot change any more");
            require(
                    v == null || v.dtype() == k.dtype(),
                    "k and v must have one type, not %s and %s",
                    k.dtype(),
                    v == null ? null : v.dtype());
            cache.memory()
                    .append(
                            cache.memory().layer(layer),
                            rows("k", k, heads.kv(), heads.dim()),
                            v == null ? null : rows("v", v, heads.kv(), heads.valueDim()));
            if (traced == null) {
                reservation.markFilled(layer);
            } else {
                traced.filled.set(layer);
            }
        });
    }

    /** Gives the new tokens' queries the cache's rotary embedding, in place. */
    public void rotate(Tensor q) {
        cache.device().custody().launch(() -> {
            requireCurrent();
            Rows queries = queries(q);
            q.markWritten(cache.device(), "q");
            cache.memory().rotate(queries);
        });
    }

    /** Ends the step. Unless every layer has its tokens, they are taken back from each sequence that has not changed since. */
    @Override
    public void close() {
        cache.device().custody().release(() -> cache.ledger().close(reservation));
    }

    StepPlan plan(Options options) {
        return cache.device().custody().call(() -> {
            requireCurrent();
            require(
                    options.precision().coding() == Coding.NONE,
                    "fp8 and storedAs are for tensors: give the cache a format instead");
            int bytes = heads.dtype().bytes();
            boolean vectorised = (heads.dim() * bytes | heads.valueDim() * bytes) % Rows.VECTOR_BYTES == 0;
            Problem problem = options.problem(heads, placement.layout(), vectorised, false, true);
            problem.requirePages(
                    cache.memory().shape().pages(),
                    "this attention reads sequence %d's page %d, which the cache released: give it a window of at most "
                            + cache.ledger().window());
            Scheduled scheduled = new Scheduled(
                    cache.device(),
                    options,
                    problem,
                    shape(heads.query(), heads.valueDim()),
                    cache.memory().shape().layers(),
                    cache.memory().runner(plans));
            plans++;
            return new StepPlan(this, scheduled, Gaps.readBy(problem, gaps));
        });
    }

    KvCache cache() {
        return cache;
    }

    void requireCurrent() {
        cache.memory().requireOpen();
        requireState(
                cache.ledger().isCurrent(reservation),
                "this step has ended: it was closed, the cache took another, or one of its sequences was truncated");
    }

    void requireFilled(int layer) {
        if (traced == null || !traced.filled.get(layer)) {
            requireState(reservation.isFilled(layer), "layer %d lacks this step's keys: call step.append first", layer);
            if (traced != null) {
                traced.needed.set(layer);
            }
        }
    }

    /** While calls are only being recorded, what they would do is noted in {@code layers} instead. Null ends that. */
    void traceInto(@Nullable Layers layers) {
        traced = layers;
    }

    void markFilled(int layer) {
        reservation.markFilled(layer);
    }

    Object recordingKey() {
        return List.of(tokens(), cache.memory().recordingKey(), reservation.isShared());
    }

    Rows results(Tensor out) {
        return rows("out", out, heads.query(), heads.valueDim());
    }

    Rows queries(Tensor q) {
        return rows("q", q, heads.query(), heads.dim());
    }

    private Rows rows(String name, Tensor tensor, int headCount, int size) {
        tensor.requireForm(name, tensor.dtype().isFloat() ? tensor.dtype() : heads.dtype(), shape(headCount, size));
        return tensor.rows(cache.device(), name);
    }

    private List<Long> shape(long headCount, long size) {
        return List.of((long) tokens(), headCount, size);
    }
}
