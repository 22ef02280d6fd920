package io.eyewall.internal.cache;

import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedSet;
import java.util.stream.IntStream;

/** Which pages are free, how many sequences hold each of the others, and which are cached as part of a prefix. */
final class PagePool {
    private final int[] holders;
    private final int[] free;
    private int freeCount;

    /** What to tell when a cached page is given up. */
    private final Map<Integer, Runnable> cached = new HashMap<>();

    /** The cached pages that no sequence holds, least recently used first. */
    private final SequencedSet<Integer> idle = new LinkedHashSet<>();

    PagePool(int pages) {
        holders = new int[pages];
        free = IntStream.range(0, pages).map(i -> pages - 1 - i).toArray();
        freeCount = pages;
    }

    /** Those that {@link #take} can give, by evicting if it must. */
    int freePages() {
        return freeCount + idle.size();
    }

    int holders(int page) {
        return holders[page];
    }

    int take() {
        int page = freeCount > 0 ? free[--freeCount] : idle.removeFirst();
        evict(page);
        holders[page] = 1;
        return page;
    }

    void share(int page) {
        if (holders[page]++ == 0) {
            idle.remove(page);
        }
    }

    void drop(int page) {
        if (--holders[page] == 0) {
            putBack(page);
        }
    }

    /** For a page that is held. */
    void cache(int page, Runnable onEviction) {
        cached.put(page, onEviction);
    }

    boolean isCached(int page) {
        return cached.containsKey(page);
    }

    /** For a page that is about to be written. */
    void evict(int page) {
        Runnable onEviction = cached.remove(page);
        if (onEviction != null) {
            onEviction.run();
        }
    }

    /** Undoes takes and drops: the holders of {@code lost} are those of {@code regained} again. What was evicted stays so. */
    void exchange(IntStream lost, IntStream regained) {
        lost.forEach(page -> holders[page]--);
        regained.forEach(page -> holders[page]++);
        idle.removeIf(page -> holders[page] > 0);
        freeCount = 0;
        for (int page = holders.length - 1; page >= 0; page--) {
            if (holders[page] == 0) {
                putBack(page);
            }
        }
    }

    private void putBack(int page) {
        if (isCached(page)) {
            idle.add(page);
        } else {
            free[freeCount++] = page;
        }
    }
}
