package io.eyewall.kernels.vector;

import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.QueryTile;
import io.eyewall.internal.problem.Layout;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/** Finds a block of tokens once, and then reads it from any tensor that has them. One instance serves one thread. */
final class BlockReader {
    private final RowCopier copier = new RowCopier();
    private final CodeReader codes;
    private final int[] outers;
    private final int[] rows;
    private final long[] offsets;
    private int head;
    private int count;

    BlockReader(int capacity) {
        codes = new CodeReader(capacity);
        outers = new int[capacity];
        rows = new int[capacity];
        offsets = new long[capacity];
    }

    /** Of a tile's keys from {@code first}, which lie at {@code positions} of their sequence. */
    void findKeys(Layout layout, QueryTile tile, IntUnaryOperator positions, int first, int keys) {
        head = tile.kvHead();
        count = keys;
        for (int i = 0; i < keys; i++) {
            int key = positions.applyAsInt(first + i);
            outers[i] = layout.outerOf(tile.span().keyOuter(), key);
            rows[i] = layout.rowOf(tile.span().keyRow(), key);
        }
    }

    void findRun(int outer, int firstRow, int ofHead, int tokens) {
        head = ofHead;
        count = tokens;
        Arrays.fill(outers, outer);
        Arrays.setAll(rows, i -> firstRow + i);
    }

    int count() {
        return count;
    }

    /** Into rows {@code step} apart. */
    void read(Rows from, float[] to, int step) {
        for (int i = 0; i < count; i++) {
            offsets[i] = from.at(outers[i], rows[i], head);
        }
        if (CodeReader.isQuantised(from)) {
            codes.read(from, offsets, count, to, step);
            return;
        }
        int done = TileMath.BEST.gather(from.storage().segment(), from.dtype(), offsets, count, from.dim(), to, step);
        for (int i = 0; done < from.dim() && i < count; i++) {
            copier.read(from, offsets[i], done, to, i * step);
        }
    }
}
