package io.eyewall.tornado;

import static io.eyewall.internal.Checks.require;

/**
 * The sizes of packed arrays: q and out are {@code [batch, queries, heads, headSize]}, and k and v {@code [batch, keys,
 * kvHeads, headSize]}. An array may be longer than that.
 */
public record Extents(int batch, int queries, int keys, int heads, int kvHeads, int headSize) {
    public Extents {
        require(batch > 0 && queries > 0 && keys > 0 && heads > 0 && kvHeads > 0, "extents must be positive");
        AttentionTasks.requireHeadSize(headSize);
    }
}
