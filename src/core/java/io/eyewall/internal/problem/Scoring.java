package io.eyewall.internal.problem;

import io.eyewall.internal.score.ScoreSteps;

/**
 * How a product of a query and a key becomes a score.
 *
 * @param softcap 0 for none
 */
public record Scoring(
        float scale,
        float softcap,
        boolean alibi,
        boolean sinks,
        Visibility visibility,
        ScoreSteps steps,
        Dropout dropout) {
    public Scoring(float scale, float softcap, boolean alibi, boolean sinks, Visibility visibility, ScoreSteps steps) {
        this(scale, softcap, alibi, sinks, visibility, steps, Dropout.NONE);
    }

    public Scoring scaledBy(float factor) {
        return new Scoring(scale * factor, softcap, alibi, sinks, visibility, steps, dropout);
    }

    /** Whether adding one number to all of a query's products would change its weights. */
    public boolean bendsScores() {
        return softcap > 0 || steps.score() != null;
    }
}
