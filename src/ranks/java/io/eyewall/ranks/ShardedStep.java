package io.eyewall.ranks;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.Attention;
import io.eyewall.Device;
import io.eyewall.Index;
import io.eyewall.Parts;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.Step;
import io.eyewall.StepPlan;
import io.eyewall.Tensor;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Layout;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Span;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * New tokens for some sequences of a {@link ShardedCache}. As in a {@link Step}, its tensors are {@code [tokens, heads, size]}, and hold all of
 * them on every rank.
 */
public final class ShardedStep implements AutoCloseable {
    private final ShardedCache cache;
    private final Device device;
    private final Stripes stripes;
    private final List<ShardedSequence> sequences;
    private final int[] counts;
    private final int[] starts;

    /** It has a slot for every new token, so that all are queries. A sequence's own come first, and the rest are never read. */
    private final Step own;

    /** The starts, for masks to look up. */
    private final Tensor firstPositions;

    private final Map<List<Object>, Planned> plans = new HashMap<>();
    private boolean closed;

    private record Planned(StepPlan plan, List<String> terms) {}

    ShardedStep(ShardedCache cache, List<ShardedSequence> sequences, int[] counts) {
        require(
                sequences.stream().allMatch(sequence -> sequence.cache.equals(cache)),
                "a sequence belongs to another cache");
        this.cache = cache;
        this.device = cache.group.device();
        this.stripes = cache.stripes;
        this.sequences = sequences;
        this.counts = counts;
        this.starts = sequences.stream().mapToInt(ShardedSequence::length).toArray();
        this.own =
                cache.own.step(sequences.stream().map(sequence -> sequence.own).toList(), counts);
        try {
            require(each().allMatch(b -> end(b) <= Sizes.MAX_EXTENT), "a sequence holds at most 2^29 tokens");
            if (cache.layers.stream().anyMatch(layer -> layer.rotation().pairs() > 0)) {
                own.positions(each().flatMap(this::slotPositions).toArray());
            }
            this.firstPositions = device.tensor(Arrays.copyOf(starts, starts.length + 1), starts.length + 1L);
        } catch (RuntimeException e) {
            own.close();
            throw e;
        }
    }

    /** Gives the new tokens' queries a layer's rotary embedding, in place. */
    public void rotate(int layer, Tensor q) {
        Parts.Layer stored = layer(layer);
        requireState(stored.rotation().pairs() > 0, "layer %d has no rotary embedding", layer);
        requireQueries(q, stored.heads());
        Parts.rotate(
                q,
                stored.rotation(),
                each().flatMap(b -> IntStream.range(starts[b], end(b))).toArray());
    }

    /** Stores this rank's share of a layer's new keys and values, as {@link Step#append(int, Tensor, Tensor)} does. */
    public void append(int layer, Tensor k, Tensor v) {
        layer(layer);
        try (Scope _ = device.scope()) {
            own.append(layer, ownFirst("k", k), ownFirst("v", v));
        }
    }

    /** The same for MLA's latents. */
    public void append(int layer, Tensor latents) {
        layer(layer);
        try (Scope _ = device.scope()) {
            own.append(layer, ownFirst("k", latents));
        }
    }

    /** Collective. Attention of q over a layer on all ranks, in the cache's type. It is planned once a step for each kind of layer. */
    public Result attend(Attention attention, int layer, Tensor q) {
        Peers peers = cache.group.peers;
        try (Scope outer = device.scope()) {
            Result partial = cache.group.agreement.reach(
                    "attention over layer %d of cache %d".formatted(layer, cache.number), terms -> {
                        Heads heads = layer(layer).heads();
                        requireQueries(q, heads);
                        Planned planned = plan(attention, layer);
                        terms.addAll(planned.terms);
                        Result result = Parts.allocateResult(
                                device, heads.dtype(), own.tokens(), heads.query(), heads.valueDim());
                        planned.plan.run(layer, q, result.out(), result.lse());
                        return result;
                    });
            return outer.keep(peers.collectively(scope -> scope.keep(merged(peers, partial))));
        }
    }

    /** Ends the step. Unless every layer has its tokens, they are taken back. */
    @Override
    public void close() {
        if (closed) {
            return;
        }
        closed = true;
        firstPositions.close();
        own.close();
        each().filter(b -> sequences.get(b).own.length() > stripes.among(starts[b]))
                .forEach(b -> sequences.get(b).setLength(end(b)));
    }

    List<String> describe() {
        return each().mapToObj(b -> "%d new tokens for sequence %d, which has %d"
                        .formatted(counts[b], sequences.get(b).number, starts[b]))
                .toList();
    }

    /** Every rank merges in the same order. A scope frees what is gathered. */
    private static Result merged(Peers peers, Result partial) {
        Tensor outs = peers.allGather(partial.out());
        Tensor lses = peers.allGather(partial.lse());
        Merger merger = new Merger();
        peers.ranks().forEach(rank -> merger.add(new Result(outs.select(0, rank), lses.select(0, rank)), () -> {}));
        Result total = Parts.allocateResult(
                peers.device, partial.out().dtype(), partial.out().shape());
        merger.finishInto(total);
        return total;
    }

    private Planned plan(Attention attention, int layer) {
        Attention scattered = Parts.scattered(
                cache.group.rank() == 0 ? attention : Parts.withoutSinks(attention),
                layer,
                Arrays.stream(counts).allMatch(count -> count <= 1),
                at -> Index.at(firstPositions, at.batch()),
                at -> stripes.position(at.key()));
        return plans.computeIfAbsent(List.of(attention, scattered, layer(layer).kind()), _ -> {
            Layout whole = Layout.unpaged(each().mapToObj(b -> new Span(0, 0, counts[b], 0, 0, end(b)))
                    .toList());
            Problem problem = Parts.problem(device, attention, layer(layer).heads(), whole, cache.layers.size());
            require(!problem.isSparse(), "a sharded cache takes no indices");
            return new Planned(Parts.plan(scattered, own, layer, this::ownKeys), Parts.describe(device, attention));
        });
    }

    private Layout ownKeys(Layout slots) {
        List<Span> spans = each().mapToObj(b -> {
                    Span span = slots.spans().get(b);
                    return new Span(
                            span.queryOuter(),
                            span.queryRow(),
                            span.queries(),
                            span.keyOuter(),
                            span.keyRow(),
                            stripes.among(end(b)));
                })
                .toList();
        return new Layout(spans, slots.pageSize(), slots.pages());
    }

    /** The rows in the order of this rank's slots. */
    private Tensor ownFirst(String name, Tensor rows) {
        Parts.view(device, name, rows);
        require(
                rows.shape().length == 3 && rows.shape()[0] == own.tokens(),
                "%s must be [%d, heads, size], not %s",
                name,
                own.tokens(),
                rows);
        Tensor result = rows;
        for (int b = 0, row = 0; b < counts.length; row += counts[b++]) {
            if (!isInOrder(b)) {
                result = result.equals(rows) ? rows.convert(rows.dtype()) : result;
                Range its = new Range(row, row + counts[b]);
                stripes.pack(its.of(rows, 0), starts[b], its.of(result, 0));
            }
        }
        return result;
    }

    /** Whether this rank's tokens are the first of a sequence's new ones already, as a single one always is. */
    private boolean isInOrder(int b) {
        int stored = stripes.among(end(b)) - stripes.among(starts[b]);
        return stored == 0 || stripes.position(stripes.among(end(b)) - 1) == starts[b] + stored - 1;
    }

    private IntStream slotPositions(int b) {
        int first = stripes.among(starts[b]);
        int stored = stripes.among(end(b)) - first;
        return IntStream.range(0, counts[b])
                .map(slot -> slot < stored ? stripes.position(first + slot) : starts[b] + slot);
    }

    private void requireQueries(Tensor q, Heads heads) {
        Parts.view(device, "q", q);
        long[] shape = {own.tokens(), heads.query(), heads.dim()};
        require(
                q.dtype().isFloat() && Arrays.equals(q.shape(), shape),
                "q must be a float tensor %s, not %s",
                Arrays.toString(shape),
                q);
    }

    private Parts.Layer layer(int index) {
        requireState(!closed, "this step has ended");
        require(0 <= index && index < cache.layers.size(), "there is no layer %d among %d", index, cache.layers.size());
        return cache.layers.get(index);
    }

    private int end(int b) {
        return starts[b] + counts[b];
    }

    private IntStream each() {
        return IntStream.range(0, counts.length);
    }
}
