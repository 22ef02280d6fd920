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

    /** It takes over the result's tensors. */
    void add(Result result) {
        if (waiting.size() == Partial.MOST_MERGED) {
            Result total = Parts.allocateResult(
                    result.out().device(), DType.F32, result.out().shape());
            finishInto(total);
            waiting.add(total);
        }
        waiting.add(result);
    }

    /** After at least one {@link #add}. */
    void finishInto(Result target) {
        if (waiting.size() == 1) {
            target.out().copyFrom(waiting.getFirst().out());
            target.lse().copyFrom(waiting.getFirst().lse());
        } else {
            Parts.merge(waiting, target);
        }
        waiting.forEach(Result::close);
        waiting.clear();
    }
}
