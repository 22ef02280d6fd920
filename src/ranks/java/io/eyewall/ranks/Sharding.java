package io.eyewall.ranks;

import static io.eyewall.internal.Checks.require;

import io.eyewall.Attention;
import io.eyewall.Parts;
import io.eyewall.Tensor;
import io.eyewall.ranks.internal.Link.Message;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * How a batch's tokens are divided among a group's ranks. Each gets an early and a late part of every sequence, so that causal work is even.
 *
 * <p>A rank's q, k and v are ragged, {@code [tokens, heads, size]}, and hold its {@link #queries} and {@link #keys} in that order. Everything that
 * an {@link Attention} is given, such as a bias, is for the whole, and the same on every rank.
 */
public final class Sharding {
    final Group group;
    final Division queries;
    final Division keys;

    /** A sequence's tokens from {@code from} up to {@code to}. */
    public record Part(int sequence, int from, int to) {}

    Sharding(Group group, int[] queryCounts, int[] keyCounts) {
        require(
                queryCounts.length == keyCounts.length,
                "the queries have %d sequences, but the keys have %d",
                queryCounts.length,
                keyCounts.length);
        this.group = group;
        this.queries = new Division(queryCounts, group.shares());
        this.keys = new Division(keyCounts, group.shares());
    }

    /** This rank's. There may be none. */
    public List<Part> queries() {
        return parts(queries, group.rank());
    }

    public List<Part> keys() {
        return keys(group.rank());
    }

    /** Any rank's. */
    public List<Part> keys(int rank) {
        require(rank >= 0 && rank < group.size(), "a group of %d has no rank %d", group.size(), rank);
        return parts(keys, rank);
    }

    /** Collective. Plans a ring for tensors of these forms: queries stay where they are, and each rank's keys visit those that see them. */
    public ShardedPlan ring(Attention attention, Tensor q, Tensor k, Tensor v) {
        return new ShardedPlan(this, "a ring", Ring::new, attention, q, k, v);
    }

    /**
     * Collective. Plans an exchange in which each rank gets all tokens of some heads, and hands the results back. The ranks must divide the query
     * heads, and either divide the KV heads or be a multiple of them.
     */
    public ShardedPlan byHeads(Attention attention, Tensor q, Tensor k, Tensor v) {
        return new ShardedPlan(this, "sharding by heads", ByHeads::new, attention, q, k, v);
    }

    /** Collective. Rank 0 gets all ranks' rows, in the order of the whole. The first axis is the queries, so pass an lse transposed. */
    public Optional<Tensor> gatherQueries(Tensor shard) {
        return gather("queries", queries, shard);
    }

    public Optional<Tensor> gatherKeys(Tensor shard) {
        return gather("keys", keys, shard);
    }

    /** Neighbouring sequences of equal lengths, which share launches and messages. */
    List<Range> runs() {
        List<Range> runs = new ArrayList<>();
        for (int first = 0, b = 1; b <= queries.sequences(); b++) {
            if (b == queries.sequences()
                    || queries.length(b) != queries.length(first)
                    || keys.length(b) != keys.length(first)) {
                runs.add(new Range(first, b));
                first = b;
            }
        }
        return runs;
    }

    List<String> describe() {
        return runs().stream()
                .map(run -> "sequences %d to %d of %d queries and %d keys"
                        .formatted(run.from(), run.to() - 1, queries.length(run.from()), keys.length(run.from())))
                .toList();
    }

    private List<Part> parts(Division division, int rank) {
        return IntStream.range(0, division.sequences())
                .boxed()
                .flatMap(b -> division.parts(b, rank).stream().map(part -> new Part(b, part.from(), part.to())))
                .toList();
    }

    private Optional<Tensor> gather(String name, Division division, Tensor shard) {
        Peers peers = group.peers;
        long[] shape = shard.shape();
        group.agreement.check("a gather of " + name, terms -> {
            Parts.view(peers.device, "the shard", shard);
            int tokens = division.tokens(peers.rank);
            require(shape.length > 0 && shape[0] == tokens, "this rank has %d %s, but gave %s", tokens, name, shard);
            terms.add("rows of " + shard.dtype() + " " + Arrays.toString(Shapes.withFirst(shape, 1)));
            terms.addAll(describe());
        });
        return peers.collectively(scope -> {
            int rows = peers.rank == 0 ? division.firstRow(division.sequences()) : 0;
            Tensor whole = Parts.allocate(peers.device, shard.dtype(), Shapes.withFirst(shape, 1, rows));
            List<Message> sends = new ArrayList<>();
            List<Message> receives = new ArrayList<>();
            for (Range run : runs()) {
                division.parts(run.from(), peers.rank)
                        .forEach(part -> sends.add(new Message(0, division.inShard(shard, peers.rank, run, part))));
                peers.ranks()
                        .filter(_ -> peers.rank == 0)
                        .forEach(peer -> division.parts(run.from(), peer)
                                .forEach(part -> receives.add(new Message(peer, division.inWhole(whole, run, part)))));
            }
            peers.start(sends, receives).finish();
            return peers.rank == 0 ? Optional.of(scope.keep(whole)) : Optional.empty();
        });
    }
}
