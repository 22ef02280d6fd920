package io.eyewall.ranks;

import io.eyewall.DType;
import io.eyewall.Gradients;
import io.eyewall.Parts;
import io.eyewall.Tensor;
import io.eyewall.ranks.Meetings.Meeting;
import io.eyewall.ranks.Piece.Strip;
import io.eyewall.ranks.internal.Link.Message;
import java.util.ArrayList;
import java.util.List;

/** The F32 sums of one backward pass over a ring. Each is added up by the rank that holds its tokens, in a fixed order. */
final class RingGradients {
    private final Whole whole;
    private final Gradients into;
    private final Tensor dq;
    private final Tensor dk;
    private final Tensor dv;

    /** The dk and dv of each piece of the latest turn. */
    private final List<Tensor> owed = new ArrayList<>();

    /** Make it in a scope, which frees the sums. */
    RingGradients(Whole whole, Gradients into) {
        this.whole = whole;
        this.into = into;
        this.dq = whole.device.zeros(DType.F32, into.dq().shape());
        this.dk = whole.device.zeros(DType.F32, into.dk().shape());
        this.dv = whole.device.zeros(DType.F32, into.dv().shape());
    }

    void add(Piece piece, Gradients gradients) {
        addAndFree(gradients.dq(), piece.strip.in(dq, whole.queries, whole.peers.rank));
        owed.addAll(List.of(gradients.dk(), gradients.dv()));
    }

    /** Adds the messages that return the latest turn's dk and dv, and bring those of the keys that were lent. The result adds these up. */
    Runnable exchange(int source, int target, List<Meeting> lent, List<Message> sends, List<Message> receives) {
        List<Runnable> onArrival = new ArrayList<>();
        for (Tensor gradient : owed) {
            sends.add(new Message(source, gradient));
            onArrival.add(gradient::close);
        }
        owed.clear();
        for (Meeting meeting : lent) {
            for (Strip queries : meeting.strips()) {
                Strip keys = new Strip(meeting.run(), meeting.seen(), whole.kvHeads(queries.heads()));
                for (Tensor sum : List.of(dk, dv)) {
                    Tensor total = keys.in(sum, whole.keys, whole.peers.rank);
                    Tensor term = Parts.allocate(whole.device, whole.heads.dtype(), total.shape());
                    receives.add(new Message(target, term));
                    onArrival.add(() -> addAndFree(term, total));
                }
            }
        }
        return () -> onArrival.forEach(Runnable::run);
    }

    void finish() {
        into.dq().copyFrom(dq);
        into.dk().copyFrom(dk);
        into.dv().copyFrom(dv);
    }

    private static void addAndFree(Tensor term, Tensor total) {
        try (term) {
            Parts.add(term, total);
        }
    }
}
