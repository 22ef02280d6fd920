package io.eyewall.internal.cache;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One sequence in a {@link Ledger}: its pages in each group, and what is known of its tokens. */
public final class Account {
    private static final int NEVER = Integer.MAX_VALUE;

    private final List<PageList> lists;
    private List<Gap> gaps = List.of();

    /** Rises whenever tokens are added or dropped. */
    private long edits;

    /** Whose prefixes it joins, if any. */
    private @Nullable String key;

    /** They may reach past its length, to tokens that are yet to come. Never changed in place. */
    private int[] ids = {};

    /** The first token with a position of the caller's, which its id does not describe. */
    private int firstMoved = NEVER;

    /** The leading pages that have been offered as a prefix. */
    private int offered;

    private int centre;

    /** Tokens that some layers were never given. Their slots there hold whatever the pages held before. */
    public record Gap(int from, int to, BitSet layers) {}

    Account(List<PageList> lists) {
        this.lists = lists;
    }

    public int length() {
        return lists.getFirst().length();
    }

    /** One for each group. */
    public List<PageList> lists() {
        return lists;
    }

    /** In order. */
    public List<Gap> gaps() {
        return gaps;
    }

    /** Which of the cache's centres its keys are quantised about. It means nothing while it is empty. */
    public int centre() {
        return centre;
    }

    void setCentre(int row) {
        centre = row;
    }

    /** Equal for accounts whose first page has the same key and ids, if it has them. */
    Optional<Prefixes.Edge> opening(Prefixes prefixes, int pageSize) {
        return key == null || ids.length < pageSize ? Optional.empty() : Optional.of(prefixes.edge(key, ids, 0));
    }

    long edits() {
        return edits;
    }

    /** It does not count as a holder of the pages. */
    void become(Account other) {
        for (int group = 0; group < lists.size(); group++) {
            lists.get(group).become(other.lists.get(group));
        }
        gaps = other.gaps;
        edits = other.edits;
        key = other.key;
        ids = other.ids;
        firstMoved = other.firstMoved;
        offered = other.offered;
        centre = other.centre;
    }

    /** Its pages have grown. */
    void markEdited() {
        edits++;
    }

    /** For its last tokens. A model that always leaves out the same layers keeps one gap. */
    void addGap(int from, BitSet layers) {
        List<Gap> all = new ArrayList<>(gaps);
        boolean continues = !all.isEmpty()
                && all.getLast().to == from
                && all.getLast().layers.equals(layers);
        all.add(new Gap(continues ? all.removeLast().from : from, length(), layers));
        gaps = all;
    }

    void truncate(int newLength, int pageSize) {
        lists.forEach(list -> list.truncate(newLength));
        gaps = gaps.stream()
                .filter(gap -> gap.from < newLength)
                .map(gap -> new Gap(gap.from, Math.min(gap.to, newLength), gap.layers))
                .toList();
        firstMoved = firstMoved < newLength ? firstMoved : NEVER;
        offered = Math.min(offered, newLength / pageSize);
        edits++;
    }

    void join(String newKey, int[] newIds) {
        key = newKey;
        ids = newIds;
    }

    void identify(int[] newIds) {
        requireState(key != null, "this sequence has no key: make it with newSequence(key, ids)");
        require(newIds.length >= length(), "%d ids were given for a sequence of %d tokens", newIds.length, length());
        int known = Math.min(length(), ids.length);
        int differs = Arrays.mismatch(ids, 0, known, newIds, 0, known);
        require(differs < 0, "token %d of this sequence was given another id before", differs);
        ids = newIds;
    }

    /** Other tokens than those foreseen may follow. */
    void forgetIdsToCome() {
        if (ids.length > length()) {
            ids = Arrays.copyOf(ids, length());
        }
    }

    void markMoved(int token) {
        firstMoved = Math.min(firstMoved, token);
    }

    /** Offers the whole pages that their ids describe. False if none is new. */
    boolean offer(Prefixes prefixes, int pageSize) {
        int described = Math.min(Math.min(ids.length, firstMoved), gaps.isEmpty() ? NEVER : gaps.getFirst().from);
        int pages = Math.min(length(), described) / pageSize;
        if (key == null || pages <= offered) {
            return false;
        }
        prefixes.add(key, ids, lists, pages, centre);
        offered = pages;
        return true;
    }
}
