package io.eyewall.internal.cache;

import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** The pages of one sequence in one group. Those from the leading ones up to {@code firstHeld} fell behind the window and were given back. */
public final class PageList {
    public static final int RELEASED = -1;

    private final PagePool pool;
    private final Retention retention;
    private final int pageSize;
    private final int leading;
    private int[] pages = {};
    private int firstHeld;
    private int length;

    PageList(PagePool pool, Retention retention, int pageSize) {
        this.pool = pool;
        this.retention = retention;
        this.pageSize = pageSize;
        this.leading = retention.leadingPages(pageSize);
        this.firstHeld = leading;
    }

    int length() {
        return length;
    }

    int pageCount() {
        return Math.ceilDiv(length, pageSize);
    }

    int page(int index) {
        return pages[index];
    }

    private int released() {
        return firstHeld - leading;
    }

    public int heldTokens() {
        return length - released() * pageSize;
    }

    /** In order. */
    public IntStream held() {
        return Arrays.stream(pages, 0, pageCount()).filter(page -> page != RELEASED);
    }

    /** The first token after the leading ones that is still stored. */
    int firstStored() {
        return firstHeld * pageSize;
    }

    boolean canTruncate(int newLength) {
        return newLength <= (long) leading * pageSize || retention.allows(newLength, released(), pageSize);
    }

    void copyPagesTo(int[] target, int at) {
        System.arraycopy(pages, 0, target, at, pageCount());
    }

    /** It does not count as a holder of the pages. */
    void become(PageList other) {
        pages = other.pages.clone();
        firstHeld = other.firstHeld;
        length = other.length;
    }

    /** Makes an empty list this long, with pages that the caller has got hold of. */
    void start(int newLength, int released, IntUnaryOperator pageAt) {
        length = newLength;
        firstHeld = leading + released;
        pages = IntStream.range(0, pageCount())
                .map(index -> leading <= index && index < firstHeld ? RELEASED : pageAt.applyAsInt(index))
                .toArray();
    }

    /** Last pages go first, so that a cached prefix is evicted from its end. */
    void truncate(int newLength) {
        int kept = Math.ceilDiv(newLength, pageSize);
        for (int i = pageCount() - 1; i >= kept; i--) {
            if (pages[i] != RELEASED) {
                pool.drop(pages[i]);
            }
        }
        firstHeld = Math.clamp(kept, leading, firstHeld);
        length = newLength;
    }

    /** The held pages that it no longer needs. */
    IntStream behind() {
        return IntStream.range(firstHeld, retention.firstNeeded(length, pageSize))
                .map(this::page);
    }

    void releaseBehind() {
        for (int end = retention.firstNeeded(length, pageSize); firstHeld < end; firstHeld++) {
            pool.drop(pages[firstHeld]);
            pages[firstHeld] = RELEASED;
        }
    }

    /** The tokens in a last page that is not full, or 0. */
    int tail() {
        return length % pageSize;
    }

    int lastPage() {
        return pages[pageCount() - 1];
    }

    /** Swaps its last page for a new one, which the caller must fill. The caller also drops the old one. */
    void replaceLastPage() {
        pages[pageCount() - 1] = pool.take();
    }

    int newPagesFor(int tokens) {
        return Math.ceilDiv(length + tokens, pageSize) - pageCount();
    }

    void grow(int tokens) {
        int from = pageCount();
        length += tokens;
        if (pageCount() > pages.length) {
            pages = Arrays.copyOf(pages, 2 * pageCount());
        }
        for (int i = from; i < pageCount(); i++) {
            pages[i] = pool.take();
        }
    }
}
