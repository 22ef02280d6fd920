package io.eyewall.kernels.ptx;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Carry;
import io.eyewall.kernels.ptx.tile.Ring;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Warpgroup;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The shared memory through which {@link HopperProducer} hands work items, Q, K and V to the consumers. */
final class HopperStages {
    /** The producer fetches the next item while the consumers finish the last. */
    private static final int ITEM_STAGES = 2;

    /** The least that a bulk copy moves. It holds a block's two FP8 scales. */
    static final int SCALE_BYTES = 16;

    final Ring items;
    final Ring queries;
    final Ring keys;
    final Ring values;

    private final SharedTile queryTile;
    private final SharedTile keyTiles;
    private final SharedTile valueTiles;
    private final I32 carrySlots;
    private final I32 scaleSlots;
    private final I32 itemSlots;
    private final Ptx ptx;
    private final Variant variant;
    private int bytes;

    HopperStages(Ptx ptx, Variant variant) {
        this.ptx = ptx;
        this.variant = variant;
        Tile tile = variant.tile();
        boolean fp8 = variant.nativeFp8();
        queryTile = tiles(1, tile.rows(), variant.queryColumns());
        keyTiles = tiles(tile.stages(), tile.keys(), variant.queryColumns());
        valueTiles = fp8
                ? tiles(tile.stages(), outColumns(), tile.keys() / 2)
                : tiles(tile.stages(), tile.keys(), variant.valueDim());
        carrySlots = reserve(fp8 ? Carry.bytes(tile.rows(), outColumns()) : 0);
        scaleSlots = reserve(fp8 ? tile.stages() * SCALE_BYTES : 0);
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

    int outColumns() {
        return Sizes.roundUp(variant.valueDim(), variant.nativeFp8() ? Coding.CHANNELS : SharedTile.PANEL_COLUMNS);
    }

    /** Only FP8 products need one. */
    Optional<Carry> carry(Accumulator out) {
        I32 thread = ptx.thread().plus(-Warpgroup.THREADS);
        return variant.nativeFp8()
                ? Optional.of(new Carry(
                        ptx, out, carrySlots, thread, 2 * variant.tile().rows()))
                : Optional.empty();
    }

    I32 scaleSlot() {
        return scaleSlots.plus(keys.stage().times(SCALE_BYTES));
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
