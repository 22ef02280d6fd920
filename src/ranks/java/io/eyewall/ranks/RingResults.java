package io.eyewall.ranks;

import io.eyewall.Result;
import io.eyewall.ranks.Piece.Strip;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** The results of one forward pass over a ring. Each part of the queries is merged apart, as a late one meets more keys. */
final class RingResults {
    private final Whole whole;
    private final Map<Strip, Merger> mergers = new LinkedHashMap<>();

    RingResults(Whole whole) {
        this.whole = whole;
    }

    /** It frees the result once all its parts are merged. */
    void add(Strip strip, Result result) {
        List<Strip> parts = strip.parts(whole.queries, whole.peers.rank);
        AtomicInteger unmerged = new AtomicInteger(parts.size());
        Runnable onMerged = () -> {
            if (unmerged.decrementAndGet() == 0) {
                result.close();
            }
        };
        Range rows = Range.NONE;
        for (Strip part : parts) {
            rows = new Range(rows.to(), rows.to() + part.tokens().size());
            mergers.computeIfAbsent(part, _ -> new Merger())
                    .add(new Result(rows.of(result.out(), 1), rows.of(result.lse(), 2)), onMerged);
        }
    }

    void finishInto(Function<Strip, Result> targets) {
        mergers.forEach((part, merger) -> merger.finishInto(targets.apply(part)));
    }
}
