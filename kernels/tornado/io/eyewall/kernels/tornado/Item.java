package io.eyewall.kernels.tornado;

import static io.eyewall.internal.plan.WorkTable.BLOCKS;
import static io.eyewall.internal.plan.WorkTable.BLOCK_LIST;
import static io.eyewall.internal.plan.WorkTable.FIRST_HEAD;
import static io.eyewall.internal.plan.WorkTable.HEADS;
import static io.eyewall.internal.plan.WorkTable.ITEM_WORDS;
import static io.eyewall.internal.plan.WorkTable.KEY_BEGIN;
import static io.eyewall.internal.plan.WorkTable.KEY_END;
import static io.eyewall.internal.plan.WorkTable.KEY_LIST;
import static io.eyewall.internal.plan.WorkTable.KEY_OUTER;
import static io.eyewall.internal.plan.WorkTable.KEY_ROW;
import static io.eyewall.internal.plan.WorkTable.KV_HEAD;
import static io.eyewall.internal.plan.WorkTable.PAGE_SIZE;
import static io.eyewall.internal.plan.WorkTable.QUERY_OUTER;
import static io.eyewall.internal.plan.WorkTable.QUERY_ROW;
import static io.eyewall.internal.plan.WorkTable.TOKENS;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.plan.WorkTable;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * A work group's item of the {@link WorkTable}. Rows and keys past the item's own are clamped to its last, so that loads
 * need no branch and never touch padding.
 */
final class Item {
    final IntArray ints;
    final FloatArray reals;
    final int blocks;

    /** In sparse attention, it is no further than the list that this run made. */
    final int keyEnd;

    private final IntArray table;
    private final Form form;

    private final int at;

    Item(Form form, int group, IntArray table, IntArray ints, FloatArray reals) {
        this.form = form;

        this.table = form.readOnly(table);
        this.ints = form.readOnly(ints);
        this.reals = form.readOnly(reals);
        at = at(table, form.section, group);
        int list = table.get(at + KEY_LIST);
        int planned = table.get(at + BLOCKS);
        keyEnd = list == 0 ? table.get(at + KEY_END) : min(table.get(at + KEY_END), table.get(list));
        blocks = list == 0
                ? planned
                : min(planned, (max(keyEnd - table.get(at + KEY_BEGIN), 0) + form.keys - 1) / form.keys);
    }

    /** The word where a work group's item starts. */
    static int at(IntArray table, int section, int group) {
        return table.get(section + 1) + group * ITEM_WORDS;
    }

    int get(int field) {
        return table.get(at + field);
    }

    int token(int row) {
        return min(row / ints.get(Settings.PACK), get(TOKENS) - 1);
    }

    int head(int row) {
        return get(FIRST_HEAD) + min(row % ints.get(Settings.PACK), get(HEADS) - 1);
    }

    /** Whether a row of the tile is a real query. */
    boolean isLive(int row) {
        int pack = ints.get(Settings.PACK);
        return min(get(TOKENS) - row / pack, get(HEADS) - row % pack) > 0;
    }

    /** Notes where each row of the tile is in q. */
    void findQueries(Row row, int[] queryAt) {
        if (row.part == 0) {
            queryAt[row.number] = queryIndex(row.token, row.head);
        }
    }

    /** What centring took from a query's scores. Score steps get it first, if there are any, and otherwise its maximum at the end. */
    float shift(Row row) {
        int at = ints.get(Settings.SHIFTS) + ints.get(Settings.SHIFT_STEP) * queryIndex(row.token, row.head);
        return reals.get(at) * reals.get(Settings.SCALE);
    }

    Block block(int number) {
        int list = get(BLOCK_LIST);
        int inOrder = 2 * (get(KEY_BEGIN) + number * form.keys) + min(get(KEY_LIST), 1);
        return new Block(list == 0 ? inOrder : table.get(list + number));
    }

    /** Notes where the keys of a block are in K and V, from {@code first} on in {@code keyAt}. */
    void findKeys(int block, int thread, int[] keyAt, int first) {
        if (thread < form.keys * min(blocks, 1)) {
            keyAt[first + thread] = keyIndex(block(min(block, blocks - 1)).first + thread);
        }
    }

    /** Where the item's key stands in its sequence, which differs only in sparse attention. */
    int position(int wanted) {
        int key = min(wanted, keyEnd - 1);
        int list = get(KEY_LIST);
        return list == 0 ? key : table.get(list + 1 + key);
    }

    private int keyIndex(int wanted) {
        int key = position(wanted);
        int pageSize = table.get(PAGE_SIZE);
        int outer = get(KEY_OUTER);
        int row = get(KEY_ROW) + key;
        if (pageSize > 0) {
            outer = table.get(outer + key / pageSize);
            row = key % pageSize;
        }
        return outer * ints.get(Settings.KEY_OUTER_STRIDE)
                + row * ints.get(Settings.KEY_ROW_STRIDE)
                + get(KV_HEAD) * ints.get(Settings.KEY_HEAD_STRIDE);
    }

    /** The index of a token's head among the rows of q, out and lse. */
    private int queryIndex(int token, int head) {
        int row = get(QUERY_OUTER) * ints.get(Settings.QUERY_ROWS) + get(QUERY_ROW) + token;
        return row * ints.get(Settings.QUERY_HEADS) + head;
    }
}
