package io.eyewall.kernels.ptx;

import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Ring;
import io.eyewall.kernels.ptx.tile.SharedTile;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The shared memory through which {@link HopperProducer} hands work items, Q, K and V to the consumers. */
final class HopperStages {
    /** The producer fetches the next item while the consumers finish the last. */
    private static final int ITEM_STAGES = 2;

    final Ring items;
    final Ring queries;
    final Ring keys;
    final Ring values;

    private final SharedTile queryTile;
    private final SharedTile keyTiles;
    private final SharedTile valueTiles;
    private final I32 itemSlots;
    private final Ptx ptx;
    private final Variant variant;
    private int bytes;

    HopperStages(Ptx ptx, Variant variant) {
        this.ptx = ptx;
        this.variant = variant;
        Tile tile = variant.tile();
        queryTile = tiles(1, tile.rows(), variant.dim());
        keyTiles = tiles(tile.stages(), tile.keys(), variant.dim());
        valueTiles = tiles(tile.stages(), tile.keys(), variant.valueDim());
        itemSlots = reserve(ITEM_STAGES * Item.BYTES);
        items = ring(ITEM_STAGES);
        queries = ring(1);
        keys = ring(tile.stages());
        values = ring(tile.stages());
    }

    /** Every consumer thread, and the warp that copies V, reads and so frees an item; for tiles, one lane of each warp speaks for it. */
    void initialise(int consumerThreads) {
        ptx.when(ptx.thread().is(0), () -> {
            items.initialise(Ptx.WARP, consumerThreads + Ptx.WARP);
            List.of(queries, keys, values).forEach(ring -> ring.initialise(1, consumerThreads / Ptx.WARP));
            ptx.op("fence.mbarrier_init.release.cluster");
        });
        ptx.syncBlock();
    }

    /** Takes items as they are published, until one has no tokens. */
    void forEachItem(Consumer<Item> work) {
        Supplier<Item> current = () -> Item.inShared(ptx, variant, itemSlot());
        ptx.repeatWhile(
                () -> {
                    items.awaitFull();
                    return current.get().get(WorkTable.TOKENS).uniform().greaterThan(0);
                },
                () -> {
                    work.accept(current.get());
                    items.release(ptx.constant(true));
                });
    }

    int bytes() {
        return bytes;
    }

    I32 itemSlot() {
        return itemSlots.plus(items.stage().times(Item.BYTES));
    }

    SharedTile q() {
        return queryTile;
    }

    SharedTile k() {
        return keyTiles.stage(keys.stage());
    }

    SharedTile v() {
        return valueTiles.stage(values.stage());
    }

    private SharedTile tiles(int count, int rows, int columns) {
        return new SharedTile(reserve(count * SharedTile.bytes(rows, columns)), rows, columns);
    }

    private Ring ring(int stages) {
        return new Ring(ptx, reserve(Ring.bytes(stages)), stages);
    }

    private I32 reserve(int size) {
        bytes += size;
        return ptx.shared().plus(bytes - size);
    }
}
