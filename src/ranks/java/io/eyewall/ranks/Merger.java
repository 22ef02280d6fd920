package io.eyewall.ranks;

import io.eyewall.DType;
import io.eyewall.Parts;
import io.eyewall.Result;
import io.eyewall.internal.problem.Partial;
import java.util.ArrayList;
import java.util.List;

/**
 * Merges any number of results, several at a time, so that their total is seldom read and written. That is F32: in 16 bits, the roundings of many ranks'
 * merges can pass the error bound.
 */
final class Merger {
    private final List<Result> waiting = new ArrayList<>();
    private final List<Runnable> releases = new ArrayList<>();

    /** It runs {@code onMerged} when it needs the result no more. */
    void add(Result result, Runnable onMerged) {
        if (waiting.size() == Partial.MOST_MERGED) {
            Result total = Parts.allocateResult(
                    result.out().device(), DType.F32, result.out().shape());
            finishInto(total);
            add(total, total::close);
        }
        waiting.add(result);
        releases.add(onMerged);
    }

    /** After at least one {@link #add}. */
    void finishInto(Result target) {
        if (waiting.size() == 1) {
            target.out().copyFrom(waiting.getFirst().out());
            target.lse().copyFrom(waiting.getFirst().lse());
        } else {
            Parts.merge(waiting, target);
        }
        releases.forEach(Runnable::run);
        releases.clear();
        waiting.clear();
    }
}
