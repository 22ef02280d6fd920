package io.eyewall.internal.engine;

import static java.util.Objects.requireNonNull;

import io.eyewall.internal.memory.Rows;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Copies tokens' rows between tensors: appends, copy-on-write and rotary embedding are all such moves. */
public interface Mover extends AutoCloseable {
    void load(Moves moves);

    /**
     * Makes the loaded moves for every head of one or two pairs of tensors. The first pair is rotated, if the moves
     * have a rotation. A pair may be the same tensor twice.
     */
    void run(List<Pair> pairs);

    /** As {@link Runner#recordingKey}. */
    default Object recordingKey() {
        return this;
    }

    @Override
    default void close() {}

    /** A mover that only remembers its moves until they are run. */
    static Mover of(BiConsumer<Moves, List<Pair>> run) {
        return new Mover() {
            private @Nullable Moves loaded;

            @Override
            public void load(Moves moves) {
                loaded = moves;
            }

            @Override
            public void run(List<Pair> pairs) {
                run.accept(requireNonNull(loaded), pairs);
            }
        };
    }

    record Pair(Rows from, Rows to) {}
}
