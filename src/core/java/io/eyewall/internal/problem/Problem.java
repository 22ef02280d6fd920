package io.eyewall.internal.problem;

import org.jspecify.annotations.Nullable;

/**
 * One attention call without its tensors: what the planner and every engine work from.
 *
 * @param vectorised whether q, k, v and out can be moved in aligned 16-byte pieces
 */
public record Problem(
        Heads heads,
        Layout layout,
        Scoring scoring,
        Splitting splitting,
        boolean vectorised,
        @Nullable Indices indices) {
    public Problem(Heads heads, Layout layout, Scoring scoring, Splitting splitting, boolean vectorised) {
        this(heads, layout, scoring, splitting, vectorised, null);
    }

    /** Work items then have one token, and count keys along its list of them: see {@code KeyLists}. */
    public boolean isSparse() {
        return indices != null;
    }

    /** Whether a query's bits must not depend on which other queries the call has, even of its own sequence. */
    public boolean isQueryInvariant() {
        return splitting.batchInvariant()
                && splitting.splits() <= 1
                && !heads.coding().isFp8Attention();
    }

    /** Whether a weight may depend on where its query and key are, other than through their {@link Visibility}. */
    public boolean readsPositions() {
        return scoring.alibi()
                || !scoring.steps().isEmpty()
                || scoring.dropout().isOn()
                || isSparse();
    }

    public Problem over(Layout other) {
        return new Problem(heads, other, scoring, splitting, vectorised, indices);
    }

    public int topK() {
        return indices == null ? 0 : indices.topK();
    }

    /**
     * Checks that every page that a query sees exists. Other entries are never read.
     *
     * @param complaint a format for the sequence, the index in its pages and the entry
     */
    public void requirePages(int pageCount, String complaint) {
        for (int b = 0; layout.isPaged() && b < layout.spans().size(); b++) {
            Span span = layout.spans().get(b);
            int begin = firstVisible(span);
            int end = endOfVisible(span);
            for (int i = begin / layout.pageSize(); begin < end && i <= (end - 1) / layout.pageSize(); i++) {
                int page = layout.pages()[span.keyOuter() + i];
                if (page < 0 || page >= pageCount) {
                    throw new IllegalArgumentException(complaint.formatted(b, i, page));
                }
            }
        }
    }

    /** The keys that some query of a sequence sees are from here up to {@link #endOfVisible}. */
    public int firstVisible(Span span) {
        return scoring.visibility().keyBegin(span, 0);
    }

    public int endOfVisible(Span span) {
        return span.queries() == 0 ? 0 : scoring.visibility().keyEnd(span, span.queries() - 1);
    }
}
