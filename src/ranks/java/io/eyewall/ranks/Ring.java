package io.eyewall.ranks;

import static io.eyewall.internal.Checks.require;

import io.eyewall.Gradients;
import io.eyewall.Parts;
import io.eyewall.Result;
import io.eyewall.Tensor;
import io.eyewall.ranks.Meetings.Meeting;
import io.eyewall.ranks.Piece.Strip;
import io.eyewall.ranks.Whole.Keys;
import io.eyewall.ranks.internal.Link.Message;
import io.eyewall.ranks.internal.Link.Transfer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;

/**
 * In turn {@code t}, a rank attends to the keys of the rank {@code t} places before it, while the next turn's arrive. They come straight from their
 * owner, so ranks between need not pass on what they cannot see. Their gradients go straight back, during the turn after.
 */
final class Ring implements Scheme {
    private final Whole whole;
    private final Peers peers;
    private final List<Turn> turns = new ArrayList<>();

    /** This rank works on the {@code visits} of the source's keys, and the target on the {@code lent} ones of this rank's. */
    private record Turn(int source, List<Visit> visits, int target, List<Meeting> lent) {}

    private record Visit(Meeting meeting, List<Piece> pieces) {}

    Ring(Whole whole, Pieces pieces) {
        require(
                !Parts.quantises(whole.attention),
                "a ring takes no fp8 or cache format (kv-format), whose scales and centres span ranks: shard by heads");
        this.whole = whole;
        this.peers = whole.peers;
        Set<Strip> begun = new HashSet<>();
        for (int t = 0; t < peers.size; t++) {
            int source = Math.floorMod(peers.rank - t, peers.size);
            int target = (peers.rank + t) % peers.size;
            List<Visit> visits = Meetings.of(whole, peers.rank, source).stream()
                    .map(meeting -> plan(meeting, pieces, begun))
                    .toList();
            turns.add(new Turn(source, visits, target, Meetings.of(whole, target, peers.rank)));
        }
    }

    /** A query's first piece gets the sinks, so that they count once. That is in the first turn, which has every query. */
    private Visit plan(Meeting meeting, Pieces pieces, Set<Strip> begun) {
        List<Piece> planned = new ArrayList<>();
        for (Strip strip : meeting.strips()) {
            boolean first = begun.addAll(strip.parts(whole.queries, peers.rank));
            planned.add(pieces.add(whole, strip, meeting.seen(), first));
        }
        return new Visit(meeting, planned);
    }

    @Override
    public void forward(Tensor q, Keys own, Result into) {
        RingResults results = new RingResults(whole);
        circulate(own, attending(q, results), (_, _, _) -> () -> {});
        results.finishInto(part -> rows(into, part));
    }

    /** The same launches, on the keys of one rank after another. */
    void forwardAlone(Tensor q, Keys all, Result into) {
        RingResults results = new RingResults(whole);
        for (Turn turn : turns) {
            Keys theirs = whole.fromTravelling(whole.travelling(all).stream()
                    .map(shards -> whole.keys.amongShards(shards, turn.source))
                    .toList());
            visit(turn, inPlace(turn, theirs), attending(q, results));
        }
        results.finishInto(part -> rows(into, part));
    }

    @Override
    public void backward(Upstream upstream, Keys own, Gradients into, SharedGradients shared) {
        RingGradients sums = new RingGradients(whole, into);
        circulate(
                own,
                (piece, keys) -> sums.add(piece, piece.backward(rows(upstream, piece.strip), keys, shared)),
                (turn, sends, receives) -> sums.exchange(turn.source, turn.target, turn.lent, sends, receives));
        sums.finish();
    }

    /** Adds the messages that follow from a turn's work, and returns what is to be done once they have arrived. */
    @FunctionalInterface
    private interface Replies {
        Runnable after(Turn turn, List<Message> sends, List<Message> receives);
    }

    private void circulate(Keys own, BiConsumer<Piece, Keys> work, Replies replies) {
        List<Keys> present = inPlace(turns.getFirst(), own);
        for (int t = 0; t <= turns.size(); t++) {
            List<Message> sends = new ArrayList<>();
            List<Message> receives = new ArrayList<>();
            List<Keys> coming = t + 1 < turns.size() ? fetch(turns.get(t + 1), own, sends, receives) : List.of();
            Runnable onArrival = t > 0 ? replies.after(turns.get(t - 1), sends, receives) : () -> {};
            Transfer transfer = peers.start(sends, receives);
            if (t < turns.size()) {
                visit(turns.get(t), present, work);
            }
            if (t > 0) {
                present.forEach(keys -> whole.travelling(keys).forEach(Tensor::close));
            }
            transfer.finish();
            onArrival.run();
            present = coming;
        }
    }

    /** Adds the messages that bring a turn's keys, and returns where those will be. */
    private List<Keys> fetch(Turn turn, Keys own, List<Message> sends, List<Message> receives) {
        turn.lent.forEach(meeting ->
                seen(own, peers.rank, meeting).forEach(tensor -> sends.add(new Message(turn.target, tensor))));
        List<Keys> coming = turn.visits.stream()
                .map(Visit::meeting)
                .map(meeting ->
                        whole.newKeys(meeting.run().size(), meeting.seen().size(), whole.heads.kv()))
                .toList();
        coming.forEach(
                keys -> whole.travelling(keys).forEach(tensor -> receives.add(new Message(turn.source, tensor))));
        return coming;
    }

    private void visit(Turn turn, List<Keys> keys, BiConsumer<Piece, Keys> work) {
        for (int i = 0; i < keys.size(); i++) {
            for (Piece piece : turn.visits.get(i).pieces) {
                Range heads = whole.kvHeads(piece.strip.heads());
                work.accept(
                        piece,
                        new Keys(
                                heads.of(keys.get(i).k(), 2),
                                heads.of(keys.get(i).v(), 2)));
            }
        }
    }

    private BiConsumer<Piece, Keys> attending(Tensor q, RingResults results) {
        return (piece, keys) -> results.add(piece.strip, piece.forward(rows(q, piece.strip), keys));
    }

    /** The keys of each visit, as views of the source's. */
    private List<Keys> inPlace(Turn turn, Keys ofSource) {
        return turn.visits.stream()
                .map(visit -> whole.fromTravelling(seen(ofSource, turn.source, visit.meeting)))
                .toList();
    }

    private List<Tensor> seen(Keys shard, int rank, Meeting meeting) {
        return whole.travelling(shard).stream()
                .map(tensor -> whole.keys.inShard(tensor, rank, meeting.run(), meeting.seen()))
                .toList();
    }

    private Tensor rows(Tensor shard, Strip strip) {
        return strip.in(shard, whole.queries, peers.rank);
    }

    private Tensor scalars(Tensor likeLse, Strip strip) {
        return rows(likeLse.transpose(0, 1), strip).transpose(1, 2);
    }

    private Result rows(Result shard, Strip strip) {
        return new Result(rows(shard.out(), strip), scalars(shard.lse(), strip));
    }

    private Upstream rows(Upstream shard, Strip strip) {
        return new Upstream(
                rows(shard.q(), strip),
                rows(shard.forward(), strip),
                rows(shard.dout(), strip),
                shard.dlse() == null ? null : scalars(shard.dlse(), strip));
    }
}
