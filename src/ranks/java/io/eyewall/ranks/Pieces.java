package io.eyewall.ranks;

import static io.eyewall.internal.Checks.requireState;

import io.eyewall.DType;
import io.eyewall.Parts;
import io.eyewall.Plan;
import io.eyewall.Tensor;
import io.eyewall.ranks.Piece.Strip;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Makes a rank's pieces, and owns their memory. */
final class Pieces implements AutoCloseable {
    private final List<Plan> plans = new ArrayList<>();
    private final Map<Strip, Tensor> lists = new HashMap<>();
    private boolean closed;

    Piece add(Whole whole, Strip strip, Range keys, boolean withSinks) {
        Tensor listed = whole.problem.isSparse()
                ? lists.computeIfAbsent(
                        strip,
                        _ -> Parts.allocate(
                                whole.device,
                                DType.I32,
                                strip.run().size(),
                                strip.tokens().size(),
                                whole.problem.topK()))
                : null;
        Piece piece = new Piece(whole, strip, keys, withSinks, listed);
        plans.add(piece.plan());
        return piece;
    }

    void requireUsable() {
        requireState(!closed, "the plan is closed");
        plans.forEach(Parts::requireRunnable);
    }

    @Override
    public String toString() {
        return plans.size() + " pieces" + (plans.isEmpty() ? "" : ", the first " + plans.getFirst());
    }

    @Override
    public void close() {
        closed = true;
        plans.forEach(Plan::close);
        lists.values().forEach(Tensor::close);
    }
}
