package io.eyewall.internal.problem;

import io.eyewall.internal.score.ScoreSteps;

/**
 * How a product of a query and a key becomes a score.
 *
 * @param softcap 0 for none
 */
public record Scoring(
        float scale, float softcap, boolean alibi, boolean sinks, Visibility visibility, ScoreSteps steps) {
    public Scoring scaledBy(float factor) {
        return new Scoring(scale * factor, softcap, alibi, sinks, visibility, steps);
    }
}
