package io.eyewall.internal.plan;

import io.eyewall.internal.problem.Span;
import io.eyewall.internal.problem.Visibility;

/** Queries, and the keys from {@code firstKey} up to {@code endKey} that the planner has them read together. */
record Segment(int sequence, Span span, int firstKey, int endKey, Visibility visibility, Part part) {
    enum Part {
        WHOLE,
        /** Keys that come before the rest: those that sequences share, or one's leading keys. */
        PREFIX,
        /** Leading keys, each seen only once it has fallen out of a query's window. */
        BEHIND_WINDOW,
        REST
    }

    /** Whether a later segment merges its results. */
    boolean isPrefix() {
        return part == Part.PREFIX || part == Part.BEHIND_WINDOW;
    }

    /** Whether another segment adds to the same queries' results. */
    boolean isPartial() {
        return part != Part.WHOLE;
    }

    int position(int query) {
        return visibility.position(span, query);
    }

    int lowest(int query) {
        return (part == Part.BEHIND_WINDOW ? Visibility.ALL : visibility).lowest(position(query));
    }

    int highest(int query) {
        return part == Part.BEHIND_WINDOW
                ? visibility.lowest(position(query)) - 1
                : visibility.highest(position(query));
    }

    /** The first key that {@code query} or a later one sees. */
    int keyBegin(int query) {
        return Math.max(lowest(query), firstKey);
    }

    /** Just past the last key that {@code query} or an earlier one sees. */
    int keyEnd(int query) {
        return Math.min(highest(query) + 1, endKey);
    }
}
