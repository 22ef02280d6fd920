package io.eyewall.ranks;

import static io.eyewall.internal.Checks.require;

import io.eyewall.Gradients;
import io.eyewall.Parts;
import io.eyewall.Result;
import io.eyewall.Tensor;
import io.eyewall.ranks.Piece.Strip;
import io.eyewall.ranks.Whole.Keys;
import io.eyewall.ranks.internal.Link.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** Ranks trade some tokens of all heads for all tokens of some heads, attend, and trade back. Lists have an entry for each run of sequences. */
final class ByHeads implements Scheme {
    private final Whole whole;
    private final Peers peers;
    private final Side queries;
    private final Side keys;
    private final List<Piece> pieces;

    /** {@code heads} gives those of each rank. */
    private record Side(Division division, IntFunction<Range> heads) {}

    ByHeads(Whole whole, Pieces maker) {
        this.whole = whole;
        this.peers = whole.peers;
        int heads = whole.heads.query();
        int kvHeads = whole.heads.kv();
        require(
                heads % peers.size == 0 && (kvHeads % peers.size == 0 || peers.size % kvHeads == 0),
                "%d query heads and %d KV heads do not divide among %d ranks: use a ring",
                heads,
                kvHeads,
                peers.size);
        int each = heads / peers.size;
        this.queries = new Side(whole.queries, rank -> new Range(rank * each, (rank + 1) * each));
        this.keys = new Side(whole.keys, rank -> whole.kvHeads(queries.heads.apply(rank)));
        this.pieces = whole.runs.stream()
                .map(run -> maker.add(
                        whole,
                        new Strip(run, new Range(0, whole.span(run).queries()), queries.heads.apply(peers.rank)),
                        new Range(0, whole.span(run).keys()),
                        true))
                .toList();
    }

    @Override
    public void forward(Tensor q, Keys own, Result into) {
        List<Tensor> qs = spread(queries, q);
        List<Keys> ks = spread(own);
        List<Result> results = eachRun(i -> pieces.get(i).forward(qs.get(i), ks.get(i)));
        collect(queries, eachRun(i -> results.get(i).out()), into.out(), _ -> true);
        collect(
                queries,
                eachRun(i -> results.get(i).lse().transpose(1, 2)),
                into.lse().transpose(0, 1),
                _ -> true);
    }

    @Override
    public void backward(Upstream upstream, Keys own, Gradients into, SharedGradients shared) {
        List<Tensor> qs = spread(queries, upstream.q());
        List<Keys> ks = spread(own);
        List<Tensor> outs = spread(queries, upstream.forward().out());
        List<Tensor> lses = spreadScalars(upstream.forward().lse());
        List<Tensor> douts = spread(queries, upstream.dout());
        List<Tensor> dlses = upstream.dlse() == null ? null : spreadScalars(upstream.dlse());
        List<Upstream> runs = eachRun(i -> new Upstream(
                qs.get(i), new Result(outs.get(i), lses.get(i)), douts.get(i), dlses == null ? null : dlses.get(i)));
        List<Gradients> gradients = eachRun(i -> pieces.get(i).backward(runs.get(i), ks.get(i), shared));
        collect(queries, eachRun(i -> gradients.get(i).dq()), into.dq(), _ -> true);
        addUp(eachRun(i -> gradients.get(i).dk()), into.dk());
        addUp(eachRun(i -> gradients.get(i).dv()), into.dv());
    }

    private List<Tensor> spreadScalars(Tensor likeLse) {
        return spread(queries, likeLse.transpose(0, 1)).stream()
                .map(run -> run.transpose(1, 2))
                .toList();
    }

    private List<Keys> spread(Keys own) {
        List<List<Tensor>> both =
                whole.travelling(own).stream().map(shard -> spread(keys, shard)).toList();
        return eachRun(
                i -> whole.fromTravelling(both.stream().map(runs -> runs.get(i)).toList()));
    }

    /** All tokens of this rank's heads. */
    private List<Tensor> spread(Side side, Tensor shard) {
        List<Tensor> runs = whole.runs.stream()
                .map(run -> Parts.allocate(
                        whole.device,
                        shard.dtype(),
                        Shapes.withFirst(
                                shard.shape(),
                                2,
                                run.size(),
                                side.division.length(run.from()),
                                side.heads.apply(peers.rank).size())))
                .toList();
        peers.start(ofShard(side, shard, _ -> true), ofRuns(side, runs)).finish();
        return runs;
    }

    /** The reverse, from the ranks that are {@code sending}. */
    private void collect(Side side, List<Tensor> runs, Tensor shard, IntPredicate sending) {
        peers.start(sending.test(peers.rank) ? ofRuns(side, runs) : List.of(), ofShard(side, shard, sending))
                .finish();
    }

    /** Where ranks outnumber KV heads, each head's gradient has a term from every rank that read it. */
    private void addUp(List<Tensor> runs, Tensor shard) {
        int readers = Math.max(1, peers.size / whole.heads.kv());
        Sum sum = new Sum();
        for (int reader = 0; reader < readers; reader++) {
            int chosen = reader;
            Tensor term = Parts.allocate(whole.device, shard.dtype(), Shapes.withFirst(shard.shape(), 0, 1));
            collect(keys, runs, term.select(0, 0), rank -> rank % readers == chosen);
            sum.add(term);
        }
        sum.finishInto(shard.reshape(Shapes.withFirst(shard.shape(), 0, 1)));
    }

    /** This rank's tokens, cut by the peers' heads. */
    private List<Message> ofShard(Side side, Tensor shard, IntPredicate among) {
        List<Message> messages = new ArrayList<>();
        for (Range run : whole.runs) {
            for (Range part : side.division.parts(run.from(), peers.rank)) {
                peers.ranks()
                        .filter(among)
                        .forEach(peer -> messages.add(new Message(
                                peer,
                                new Strip(run, part, side.heads.apply(peer)).in(shard, side.division, peers.rank))));
            }
        }
        return messages;
    }

    /** This rank's heads, cut by the peers' tokens. */
    private List<Message> ofRuns(Side side, List<Tensor> runs) {
        List<Message> messages = new ArrayList<>();
        for (int i = 0; i < runs.size(); i++) {
            for (int peer = 0; peer < peers.size; peer++) {
                for (Range part : side.division.parts(whole.runs.get(i).from(), peer)) {
                    messages.add(new Message(peer, part.of(runs.get(i), 1)));
                }
            }
        }
        return messages;
    }

    private <T> List<T> eachRun(IntFunction<T> entry) {
        return IntStream.range(0, pieces.size()).mapToObj(entry).toList();
    }
}
