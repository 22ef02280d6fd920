package io.eyewall.internal.cache;

import io.eyewall.internal.problem.Visibility;

/**
 * Which of a sequence's tokens a layer keeps. Layers that agree on it are a <em>group</em>, and share a pool and each sequence's list of pages.
 *
 * @param pages the size of that pool
 * @param first the leading tokens that stay beside the window
 * @param rollback the tokens that stay behind the window, for a truncation
 */
public record Retention(int pages, int window, int first, int rollback) {
    public boolean isWindowed() {
        return window != Visibility.OPEN;
    }

    /** The pages that hold the leading tokens. */
    int leadingPages(int pageSize) {
        return Math.ceilDiv(first, pageSize);
    }

    /** A sequence this long needs no page from the leading ones up to this one. */
    int firstNeeded(int length, int pageSize) {
        long behind = isWindowed() ? (long) length - window - rollback : 0;
        return (int) Math.max(leadingPages(pageSize), behind / pageSize);
    }

    /** Whether the token after {@code length} can be attended with so many pages gone after the leading ones. */
    public boolean allows(int length, int released, int pageSize) {
        return released == 0
                || (isWindowed() && length - window >= ((long) leadingPages(pageSize) + released) * pageSize);
    }
}
