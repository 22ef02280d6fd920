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
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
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
        for (int t = 0; t < peers.size; t++) {
            int source = Math.floorMod(peers.rank - t, peers.size);
            int target = (peers.rank + t) % peers.size;
            List<Visit> visits = Meetings.of(whole, peers.rank, source).stream()
                    .map(meeting -> new Visit(
                            meeting,
                            meeting.strips().stream()
                                    .map(strip -> pieces.add(whole, strip, meeting.seen()))
                                    .toList()))
                    .toList();
            turns.add(new Turn(source, visits, target, Meetings.of(whole, target, peers.rank)));
        }
    }

    @Override
    public void forward(Tensor q, Keys own, Result into) {
        Map<Strip, Merger> results = new LinkedHashMap<>();
        circulate(own, (piece, keys) -> attend(piece, q, keys, results), (_, _, _) -> () -> {});
        write(results, into);
    }

    /** The same launches, on the keys of all ranks. */
    void forwardAlone(Tensor q, Keys all, Result into) {
        Map<Strip, Merger> results = new LinkedHashMap<>();
        for (Turn turn : turns) {
            List<Keys> keys = turn.visits.stream()
                    .map(Visit::meeting)
                    .map(meeting -> whole.fromTravelling(whole.travelling(all).stream()
                            .map(tensor -> whole.keys.inWhole(tensor, meeting.run(), meeting.seen()))
                            .toList()))
                    .toList();
            visit(turn, keys, (piece, its) -> attend(piece, q, its, results));
        }
        write(results, into);
    }

    @Override
    public void backward(Upstream upstream, Keys own, Gradients into, SharedGradients shared) {
        RingGradients sums = new RingGradients(whole);
        circulate(
                own,
                (piece, keys) -> sums.add(piece, piece.backward(rows(upstream, piece.strip), keys, shared)),
                (turn, sends, receives) -> sums.exchange(turn.source, turn.target, turn.lent, sends, receives));
        sums.finishInto(into);
    }

    /** Adds the messages that follow from a turn's work, and returns what is to be done once they have arrived. */
    @FunctionalInterface
    private interface Replies {
        Runnable after(Turn turn, List<Message> sends, List<Message> receives);
    }

    private void circulate(Keys own, BiConsumer<Piece, Keys> work, Replies replies) {
        List<Keys> present = turns.getFirst().visits.stream()
                .map(visit -> whole.fromTravelling(seen(own, visit.meeting)))
                .toList();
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
        turn.lent.forEach(meeting -> seen(own, meeting).forEach(tensor -> sends.add(new Message(turn.target, tensor))));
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

    private void attend(Piece piece, Tensor q, Keys keys, Map<Strip, Merger> results) {
        results.computeIfAbsent(piece.strip, _ -> new Merger()).add(piece.forward(rows(q, piece.strip), keys));
    }

    private void write(Map<Strip, Merger> results, Result into) {
        results.forEach((strip, merger) -> merger.finishInto(rows(into, strip)));
    }

    private List<Tensor> seen(Keys own, Meeting meeting) {
        return whole.travelling(own).stream()
                .map(tensor -> whole.keys.inShard(tensor, peers.rank, meeting.run(), meeting.seen()))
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
