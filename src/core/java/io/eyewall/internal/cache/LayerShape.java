package io.eyewall.internal.cache;

import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Rotation;

/**
 * One layer of a cache.
 *
 * @param keyUnit with {@code valueUnit}, the FP4 scales
 * @param owner the layer whose keys and values it reads, which is itself unless it shares another's
 */
public record LayerShape(
        Heads heads, Rotation rotation, Retention retention, float keyUnit, float valueUnit, int owner) {}
