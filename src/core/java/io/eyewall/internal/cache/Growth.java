package io.eyewall.internal.cache;

import io.eyewall.OutOfPagesException;
import io.eyewall.internal.problem.Moves.Move;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What a step takes from one group's pool. Making one changes nothing, so that all groups can be asked first. */
final class Growth {
    private final PagePool pool;
    private final List<Part> parts;
    private int spare;

    /** A list, and the tokens that it gains. */
    record Part(PageList list, int tokens) {}

    /** @throws OutOfPagesException if they do not fit */
    Growth(PagePool pool, List<Part> parts) {
        this.pool = pool;
        this.parts = parts;
        Map<Integer, Integer> dropped = new HashMap<>();
        int free = pool.freePages();
        for (Part part : parts) {
            for (int page : part.list.behind().toArray()) {
                free += dropped.merge(page, 1, Integer::sum) == pool.holders(page) ? 1 : 0;
            }
        }
        int needed = 0;
        for (Part part : parts) {
            PageList list = part.list;
            if (list.tail() > 0 && pool.holders(list.lastPage()) - dropped.getOrDefault(list.lastPage(), 0) > 1) {
                dropped.merge(list.lastPage(), 1, Integer::sum);
                needed++;
            }
            needed += list.newPagesFor(part.tokens);
        }
        if (needed > free) {
            throw new OutOfPagesException(needed, free);
        }
        spare = free - needed;
    }

    /** Returns the copies that must be made first, from page and slot to page and slot. */
    List<Move> take() {
        parts.forEach(part -> part.list.releaseBehind());
        List<Move> copies = new ArrayList<>();
        List<Integer> cachedSources = new ArrayList<>();
        for (Part part : parts) {
            PageList list = part.list;
            if (list.tail() > 0) {
                int page = list.lastPage();
                if (pool.holders(page) > 1) {
                    pool.drop(page);
                    copyLastPage(list, copies);
                } else if (pool.isCached(page) && spare > 0) {
                    spare--;
                    cachedSources.add(page);
                    copyLastPage(list, copies);
                } else {
                    pool.evict(page);
                }
            }
            list.grow(part.tokens);
        }
        cachedSources.forEach(pool::drop); // only now, or this step could take one before it is copied
        return copies;
    }

    private static void copyLastPage(PageList list, List<Move> copies) {
        int from = list.lastPage();
        list.replaceLastPage();
        for (int slot = 0; slot < list.tail(); slot++) {
            copies.add(new Move(from, slot, list.lastPage(), slot));
        }
    }
}
