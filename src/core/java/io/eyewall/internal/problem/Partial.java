package io.eyewall.internal.problem;

import io.eyewall.internal.memory.Rows;

/** A result over some of the keys. */
public record Partial(Rows out, Rows lse) {
    /** How many an engine joins at once. */
    public static final int MOST_MERGED = 5;
}
