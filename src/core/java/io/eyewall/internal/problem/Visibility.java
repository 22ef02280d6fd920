package io.eyewall.internal.problem;

import org.jspecify.annotations.Nullable;

/**
 * Which keys a query sees by position alone. Causal attention is a window with {@code right} 0.
 *
 * @param offset the position of each sequence's first query, or null to end the queries with the keys
 * @param leading a sequence's first keys that stay visible behind the window. The methods here leave them out
 * @param leftByMask whether a mask cuts the left side, as the queries are a tree's. None then sees before the first one's window
 */
public record Visibility(int left, int right, @Nullable Integer offset, int leading, boolean leftByMask) {
    public static final int OPEN = -1;

    public static final Visibility ALL = new Visibility(OPEN, OPEN, 0);

    /** Beyond every key, and still far from overflow with a tile's rows added. */
    private static final int FAR = 1 << 30;

    public Visibility(int left, int right, @Nullable Integer offset) {
        this(left, right, offset, 0, false);
    }

    public Visibility withOpenLeft() {
        return new Visibility(OPEN, right, offset);
    }

    public int position(Span span, int query) {
        return query + (offset == null ? span.keys() - span.queries() : offset);
    }

    /** The first key that the window of {@code position} holds. It may lie outside the sequence. */
    public int lowest(int position) {
        return left == OPEN ? -FAR : Math.clamp((long) position - left, -FAR, FAR);
    }

    public int highest(int position) {
        return right == OPEN ? FAR : Math.clamp((long) position + right, -FAR, FAR);
    }

    /** The first key that {@code query} or a later query sees. */
    public int keyBegin(Span span, int query) {
        return Math.clamp(lowest(position(span, leftByMask ? 0 : query)), 0, span.keys());
    }

    /** Just past the last key that {@code query} or an earlier query sees. */
    public int keyEnd(Span span, int query) {
        return Math.clamp(highest(position(span, query)) + 1L, 0, span.keys());
    }
}
