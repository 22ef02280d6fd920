package io.eyewall.internal.cache;

import static io.eyewall.internal.Checks.require;

import java.util.stream.IntStream;

/** One sequence's draft tokens. Numbered depth first, a token's descendants are those from its {@link #entry} up to its {@link #exit}. */
public final class Tree {
    public static final int ROOT = -1;

    private final int[] parents;
    private final int[] depths;
    private final int[] entries;
    private final int[] sizes;

    public Tree(int[] given) {
        parents = given.clone();
        depths = new int[size()];
        entries = new int[size()];
        sizes = new int[size()];
        for (int token = size() - 1; token >= 0; token--) {
            int parent = parents[token];
            require(
                    ROOT <= parent && parent < token,
                    "token %d's parent must be -1 or an earlier token, not %d",
                    token,
                    parent);
            sizes[token]++;
            if (parent != ROOT) {
                sizes[parent] += sizes[token];
            }
        }
        int[] nextChild = new int[size() + 1]; // the root's is first
        for (int token = 0; token < size(); token++) {
            int parent = parents[token];
            depths[token] = parent == ROOT ? 0 : depths[parent] + 1;
            entries[token] = nextChild[parent + 1];
            nextChild[parent + 1] += sizes[token];
            nextChild[token + 1] = entries[token] + 1;
        }
    }

    public int size() {
        return parents.length;
    }

    public int depth(int token) {
        return depths[token];
    }

    public int entry(int token) {
        return entries[token];
    }

    public int exit(int token) {
        return entries[token] + sizes[token];
    }

    /** Whether it is more than a plain run of tokens. */
    public boolean branches() {
        return size() > 0 && depths[size() - 1] != size() - 1;
    }

    /** The tokens from the root down to {@code last}. */
    int[] path(int last) {
        require(ROOT <= last && last < size(), "a tree of %d tokens has no token %d", size(), last);
        return IntStream.iterate(last, token -> token != ROOT, token -> parents[token])
                .sorted()
                .toArray();
    }
}
