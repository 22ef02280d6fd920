package io.eyewall.internal.problem;

import io.eyewall.internal.memory.Rows;
import org.jspecify.annotations.Nullable;

/**
 * The two tensors that {@link Moves} go between. Their float types may differ.
 *
 * @param scales by sequence, block and head, if {@code from} holds E4M3 codes that are kept
 * @param centres what is taken from each row before it is quantised, by its move's sequence
 * @param rotates whether the rows get the moves' rotation
 * @param keepsRows whether each token goes to the row that it came from, and not where its move says
 */
public record Route(
        Rows from, Rows to, @Nullable Rows scales, @Nullable Rows centres, boolean rotates, boolean keepsRows) {
    public Route(Rows from, Rows to) {
        this(from, to, null);
    }

    public Route(Rows from, Rows to, @Nullable Rows scales) {
        this(from, to, scales, null, false, false);
    }

    public Route rotating() {
        return new Route(from, to, scales, centres, true, keepsRows);
    }

    public Route keepingRows() {
        return new Route(from, to, scales, centres, rotates, true);
    }

    public Route about(@Nullable Rows keyCentres) {
        return new Route(from, to, scales, keyCentres, rotates, keepsRows);
    }
}
