package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.plan.GradientTable;
import io.eyewall.internal.plan.Side;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * A work group's item of the {@link GradientTable}: some tokens of one head on its own {@link Side}, which meet blocks of the
 * other side's. Tokens past the last are clamped to it.
 */
final class GradientItem {
    /** 1 on the keys' side, and 0 on the queries'. */
    final int ofKeys;

    /** Its own tokens. */
    final int count;

    private final Form form;
    private final IntArray table;
    private final IntArray ints;
    private final int at;

    private final int first;
    private final int blocks;

    GradientItem(Form form, int group, IntArray table, IntArray ints) {
        this.form = form;
        this.table = form.readOnly(table);
        this.ints = form.readOnly(ints);
        ofKeys = form.section == GradientTable.KEY_ITEMS ? 1 : 0;
        at = table.get(form.section + 1) + group * GradientTable.ITEM_WORDS;

        count = get(GradientTable.COUNT);
        first = get(GradientTable.FIRST);
        blocks = get(GradientTable.BLOCKS);
    }

    /** One for each block of each of the other side's heads. */
    int turns() {
        return blocks * get(GradientTable.OTHER_HEADS);
    }

    int head() {
        return get(GradientTable.HEAD);
    }

    int otherHead(int turn) {
        return get(GradientTable.OTHER_HEAD) + turn / blocks;
    }

    Block block(int turn) {
        int list = get(GradientTable.BLOCK_LIST);
        int number = turn % blocks;
        int inOrder = 2 * (get(GradientTable.BEGIN) + number * form.keys);
        return new Block(list == 0 ? inOrder : table.get(list + number));
    }

    /** The other side's tokens from the block's first on. */
    int others(Block block) {
        return get(GradientTable.END) - block.first;
    }

    /** Notes where its own tokens are in their tensors, at the start of {@code rowAt}. */
    void findOwn(int thread, int[] rowAt) {
        for (int own = thread; own < form.rows; own += form.threads) {
            rowAt[own] = index(GradientTable.OUTER, ofKeys, first + min(own, count - 1), head());
        }
    }

    /** The same for a block's tokens, after those. */
    void findOthers(Block block, int otherHead, int others, int thread, int[] rowAt) {
        for (int other = thread; other < form.keys; other += form.threads) {
            int token = block.first + min(other, others - 1);
            rowAt[form.rows + other] = index(GradientTable.OTHER_OUTER, 1 - ofKeys, token, otherHead);
        }
    }

    Place place(Block block, int otherHead, int own, int other) {
        int query = ofKeys == 1 ? block.first + other : first + own;
        int key = ofKeys == 1 ? first + own : block.first + other;
        int head = ofKeys == 1 ? otherHead : head();
        return new Place(get(GradientTable.SEQUENCE), head, get(GradientTable.POSITION) + query, query, key);
    }

    /** Whether two tokens are within each other's window, and the other exists. */
    boolean sees(Block block, int others, int own, int other) {
        int distance = block.first + other - own;
        int outside = min(distance, get(GradientTable.HIGHEST)) == max(distance, get(GradientTable.LOWEST)) ? 0 : -1;
        return min(outside, others - 1 - other) >= 0;
    }

    private int get(int field) {
        return table.get(at + field);
    }

    /** Of a token's head among the packed rows of k or q. {@code outer} is the field with its outer index, before its first row. */
    private int index(int outer, int inKeys, int token, int head) {
        int heads = ints.get(inKeys == 1 ? Settings.KEY_ROW_STRIDE : Settings.QUERY_HEADS);
        int outerStride = inKeys == 1 ? ints.get(Settings.KEY_OUTER_STRIDE) : ints.get(Settings.QUERY_ROWS) * heads;
        return get(outer) * outerStride + (get(outer + 1) + token) * heads + head;
    }
}
