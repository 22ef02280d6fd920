package io.eyewall.internal.problem;

/**
 * One attention call without its tensors: what the planner and every engine work from.
 *
 * @param vectorised whether q, k, v and out can be moved in aligned 16-byte pieces
 */
public record Problem(Heads heads, Layout layout, Scoring scoring, Splitting splitting, boolean vectorised) {
    /**
     * Checks that every page that a query sees exists. Other entries are never read.
     *
     * @param complaint a format for the sequence, the index in its pages and the entry
     */
    public void requirePages(int pageCount, String complaint) {
        Visibility visibility = scoring.visibility();
        for (int b = 0; layout.isPaged() && b < layout.spans().size(); b++) {
            Span span = layout.spans().get(b);
            int begin = visibility.keyBegin(span, 0);
            int end = span.queries() == 0 ? 0 : visibility.keyEnd(span, span.queries() - 1);
            for (int i = begin / layout.pageSize(); begin < end && i <= (end - 1) / layout.pageSize(); i++) {
                int page = layout.pages()[span.keyOuter() + i];
                if (page < 0 || page >= pageCount) {
                    throw new IllegalArgumentException(complaint.formatted(b, i, page));
                }
            }
        }
    }
}
