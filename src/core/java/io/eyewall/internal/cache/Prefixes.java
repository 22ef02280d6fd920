package io.eyewall.internal.cache;

import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The cached pages, as a tree for each key with a page of ids on each edge. Ids are compared in full, so equal hashes share nothing. */
final class Prefixes {
    private static final int ABSENT = PageList.RELEASED;

    private final Layers layers;
    private final List<PagePool> pools;
    private final Map<Edge, Node> nodes = new HashMap<>();

    /** By a first page's edge, the centre that all pages from there on are quantised about. */
    private final Map<Edge, Integer> centres = new HashMap<>();

    /** {@code parent} is a node, or for a first page the key. */
    record Edge(Object parent, IntBuffer ids) {}

    private final class Node {
        final Edge edge;

        /** In each group. */
        final int[] pages = new int[pools.size()];

        int children;

        Node(Edge edge) {
            this.edge = edge;
            Arrays.fill(pages, ABSENT);
            if (edge.parent instanceof Node parent) {
                parent.children++;
            }
        }
    }

    Prefixes(Layers layers, List<PagePool> pools) {
        this.layers = layers;
        this.pools = pools;
    }

    /** Starts empty lists from the longest prefix for which every group has what it needs. The last token is left to be computed. */
    void start(String key, int[] ids, List<PageList> lists) {
        List<Node> path = new ArrayList<>();
        int[] lastAbsent = new int[pools.size()];
        Arrays.fill(lastAbsent, -1);
        int longest = 0;
        for (int index = 0; index < (ids.length - 1) / layers.pageSize(); index++) {
            Node node = nodes.get(edge(path.isEmpty() ? key : path.getLast(), ids, index));
            if (node == null) {
                break;
            }
            path.add(node);
            boolean usable = true;
            for (int group = 0; group < pools.size(); group++) {
                if (node.pages[group] == ABSENT) {
                    lastAbsent[group] = index < leading(group) ? Integer.MAX_VALUE : Math.max(lastAbsent[group], index);
                }
                usable &= lastAbsent[group] < firstNeeded(group, path.size());
            }
            longest = usable ? path.size() : longest;
        }
        for (int each = 0; each < pools.size(); each++) {
            int group = each;
            int released = firstNeeded(group, longest) - leading(group);
            lists.get(group).start(longest * layers.pageSize(), released, index -> path.get(index).pages[group]);
            lists.get(group).held().forEach(pools.get(group)::share);
        }
    }

    Map<Edge, Integer> centres() {
        return centres;
    }

    /** Caches those of the lists' first pages that are held, and not cached already from another sequence. */
    void add(String key, int[] ids, List<PageList> lists, int pages, int centre) {
        if (centres.computeIfAbsent(edge(key, ids, 0), _ -> centre) != centre) {
            return;
        }
        Object parent = key;
        for (int index = 0; index < pages; index++) {
            Node node = nodes.computeIfAbsent(edge(parent, ids, index), Node::new);
            for (int group = 0; group < pools.size(); group++) {
                adopt(node, group, lists.get(group).page(index));
            }
            parent = node;
        }
        prune(parent);
    }

    /** Forks that name one page differently leave it where it was cached first. */
    private void adopt(Node node, int group, int page) {
        if (node.pages[group] == ABSENT
                && page != PageList.RELEASED
                && !pools.get(group).isCached(page)) {
            node.pages[group] = page;
            pools.get(group).cache(page, () -> {
                node.pages[group] = ABSENT;
                prune(node);
            });
        }
    }

    private void prune(Object last) {
        for (Object at = last;
                at instanceof Node node
                        && node.children == 0
                        && Arrays.stream(node.pages).allMatch(page -> page == ABSENT);
                at = node.edge.parent) {
            nodes.remove(node.edge);
            centres.remove(node.edge);
            if (node.edge.parent instanceof Node parent) {
                parent.children--;
            }
        }
    }

    Edge edge(Object parent, int[] ids, int index) {
        int size = layers.pageSize();
        return new Edge(parent, IntBuffer.wrap(Arrays.copyOfRange(ids, index * size, (index + 1) * size)));
    }

    private int leading(int group) {
        return layers.groups().get(group).leadingPages(layers.pageSize());
    }

    private int firstNeeded(int group, int pages) {
        return layers.groups().get(group).firstNeeded(pages * layers.pageSize(), layers.pageSize());
    }
}
