package io.eyewall;

import io.eyewall.internal.score.Expression;
import io.eyewall.internal.score.Op;
import io.eyewall.internal.score.Type;

/** Where a score lies, as symbolic values. */
public final class Cell {
    static final Cell ANY = new Cell(input(Op.POSITION), input(Op.KEY));

    private final Index query;
    private final Index key;

    Cell(Index query, Index key) {
        this.query = query;
        this.key = key;
    }

    /** The sequence's index in the batch. */
    public Index batch() {
        return input(Op.BATCH);
    }

    /** The query head. */
    public Index head() {
        return input(Op.HEAD);
    }

    /** The query's position among the keys: its {@link #row} plus the query offset, or in a {@linkplain Step#trees tree} by its depth. */
    public Index query() {
        return query;
    }

    /** The query's index among its sequence's queries in this call. */
    public Index row() {
        return input(Op.ROW);
    }

    /** The key's position in its sequence. */
    public Index key() {
        return key;
    }

    private static Index input(Op op) {
        return new Index(Expression.of(op, Type.INT));
    }
}
