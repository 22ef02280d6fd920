package io.eyewall.internal.plan;

import io.eyewall.internal.problem.Heads;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The order in which free processors take work items. Longest first ends evenly, but reads every head's keys at once;
 * so items go in sections whose keys fit the cache, longest first inside each.
 */
final class ItemOrder {
    private static final Comparator<WorkItem> LONGEST_FIRST =
            Comparator.comparingInt(item -> -item.keys().count());

    private ItemOrder() {}

    /** The items that read one KV head of one sequence. */
    private static final class Readers {
        final List<WorkItem> items = new ArrayList<>();
        int longest;
        int keys;
        long blocks;

        void add(WorkItem item) {
            items.add(item);
            longest = Math.max(longest, item.keys().count());
            keys = Math.max(keys, item.keys().end());
            blocks += item.keys().count();
        }
    }

    static List<WorkItem> of(List<WorkItem> items, Phase phase, Heads heads, Tiling tiling) {
        if (phase == Phase.DECODE) {
            return items.stream().sorted(LONGEST_FIRST).toList(); // each key is read once, so the cache is no help
        }
        Map<Long, Readers> byHead = new LinkedHashMap<>();
        for (WorkItem item : items) {
            long head = (long) item.queries().sequence() * heads.kv()
                    + item.queries().kvHead();
            byHead.computeIfAbsent(head, _ -> new Readers()).add(item);
        }
        List<Readers> shortestFirst = new ArrayList<>(byHead.values());
        shortestFirst.sort(Comparator.comparingInt(readers -> readers.longest));
        // Built from the end, so that the last section has enough work to hide its longest item.
        Deque<List<WorkItem>> sections = new ArrayDeque<>();
        List<WorkItem> section = new ArrayList<>();
        long bytes = 0;
        long blocks = 0;
        for (Readers readers : shortestFirst) {
            long more = (long) readers.keys * heads.bytesPerKey();
            boolean endsEvenly = !sections.isEmpty() || blocks >= (long) tiling.slots(phase) * readers.longest;
            if (bytes + more > tiling.cacheBytes() && endsEvenly) {
                sections.addFirst(section);
                section = new ArrayList<>();
                bytes = 0;
            }
            section.addAll(readers.items);
            bytes += more;
            blocks += readers.blocks;
        }
        sections.addFirst(section);
        return sections.stream()
                .flatMap(each -> each.stream().sorted(LONGEST_FIRST))
                .toList();
    }
}
