package io.eyewall.kernels.ptx.attention;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.internal.score.Program;
import io.eyewall.internal.score.ScoreSteps;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Everything that an attention kernel's code depends on. Lengths, strides, head counts and the values of scale and
 * softcap are arguments, so changing them compiles nothing.
 *
 * @param pageSize 0 unless keys are paged
 * @param scalesFirst whether scores are scaled on their own, and not inside the exponential's multiply-add
 * @param tables the type of each look-up table
 */
public record Variant(
        DType dtype,
        int dim,
        int valueDim,
        int pageSize,
        boolean softcap,
        boolean alibi,
        boolean scalesFirst,
        @Nullable Program score,
        @Nullable Program mask,
        List<DType> tables,
        Tile tile) {

    public static Variant of(Problem problem, Tile tile) {
        Heads heads = problem.heads();
        Scoring scoring = problem.scoring();
        ScoreSteps steps = scoring.steps();
        // The multiply-add takes the maximum before scaling, and is exact only for scores of modest size.
        boolean scalesFirst = steps.score() != null || scoring.scale() < 1e-20 || heads.dtype() == DType.F32;
        return new Variant(
                heads.dtype(),
                heads.dim(),
                heads.valueDim(),
                problem.layout().pageSize(),
                scoring.softcap() > 0,
                scoring.alibi(),
                scalesFirst,
                steps.score(),
                steps.mask(),
                steps.tables().stream().map(View::dtype).toList(),
                tile);
    }

    public boolean isPaged() {
        return pageSize > 0;
    }

    /** The keys that one TMA copy brings: a block, or as much of one as is sure to lie in one page. */
    public int pieceKeys() {
        return isPaged() ? Sizes.gcd(pageSize, tile.keys()) : tile.keys();
    }
}
