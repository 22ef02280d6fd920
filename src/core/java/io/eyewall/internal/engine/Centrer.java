package io.eyewall.internal.engine;

import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Centring;

/** Carries out a {@link Centring}. Centres are F32 {@code [centres, 1, KV heads, Centring.floats]}. */
public interface Centrer extends AutoCloseable {
    void load(Centring centring);

    /** Writes the centre of each loaded sample. */
    void find(Rows keys, Rows centres);

    /** Writes one F32 for each head of each loaded query: its product with its centre, times {@code factor}. */
    void shift(Rows q, Rows centres, float factor, Rows shifts);

    /** As {@link Runner#recordingKey}. */
    default Object recordingKey() {
        return this;
    }

    @Override
    default void close() {}
}
