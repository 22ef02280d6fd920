package io.eyewall.ranks;

import io.eyewall.Tensor;

/** Tokens, heads or sequences from {@code from} up to {@code to}. */
record Range(int from, int to) {
    static final Range NONE = new Range(0, 0);

    int size() {
        return to - from;
    }

    boolean isEmpty() {
        return from >= to;
    }

    Range within(Range other) {
        return new Range(Math.max(from, other.from), Math.min(to, other.to));
    }

    /** The smallest range that holds both. */
    Range with(Range other) {
        return new Range(Math.min(from, other.from), Math.max(to, other.to));
    }

    Tensor of(Tensor tensor, int axis) {
        return tensor.slice(axis, from, to);
    }
}
