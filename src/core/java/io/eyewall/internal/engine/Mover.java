package io.eyewall.internal.engine;

import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Route;
import java.util.List;

/** Copies tokens' rows between tensors: appends, copy-on-write, rotary embedding and quantising are all such moves. */
public interface Mover extends AutoCloseable {
    void load(Moves moves);

    /**
     * Makes the loaded moves for every head of one or two routes of the same types. Only the first may rotate, and only one alone may
     * keep its rows. A route may end where it starts. Rows with codes are quantised on the way, and
     * never rotated; for FP8 attention, each {@link Coding#BLOCK} of moves shares a scale.
     */
    void run(List<Route> routes);

    /** As {@link Runner#recordingKey}. */
    default Object recordingKey() {
        return this;
    }

    @Override
    default void close() {}
}
