package io.eyewall.tornado;

import static io.eyewall.internal.Checks.require;

import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * One layer's paged keys and values, in arrays of the user's. The host or the graph's own tasks may change the lengths and
 * the block table between executions. Neither can be checked on the device: one that is out of range gives a meaningless
 * result, but touches no other memory.
 *
 * @param keys {@code [pages, pageSize, kvHeads, headSize]}, as are {@code values}
 * @param blockTable {@code [batch, pages a sequence]}. Entries past a sequence's last page may hold anything
 * @param lengths {@code [batch]}: each sequence's tokens, those being appended included
 */
public record PagedKv(
        TornadoNativeArray keys,
        TornadoNativeArray values,
        int pageSize,
        int kvHeads,
        int headSize,
        IntArray blockTable,
        IntArray lengths) {
    public PagedKv {
        require(pageSize > 0 && kvHeads > 0, "the page size and the KV heads must be positive");
        AttentionTasks.requireHeadSize(headSize);
        long page = (long) pageSize * kvHeads * headSize;
        require(
                keys.getSize() == values.getSize() && keys.getSize() > 0 && keys.getSize() % page == 0,
                "keys (%d elements) and values (%d) must hold the same whole pages of %d",
                keys.getSize(),
                values.getSize(),
                page);
        require(
                lengths.getSize() > 0 && blockTable.getSize() > 0 && blockTable.getSize() % lengths.getSize() == 0,
                "the block table's %d entries do not divide among %d sequences",
                blockTable.getSize(),
                lengths.getSize());
    }

    int pages() {
        return keys.getSize() / pageSize / kvHeads / headSize;
    }
}
