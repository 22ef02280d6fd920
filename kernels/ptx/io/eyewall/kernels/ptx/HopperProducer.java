package io.eyewall.kernels.ptx;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.K;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.K_MAP;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.PACK;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.Q_MAP;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.V;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.V_MAP;

import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.AttentionArguments;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Ring;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.TensorMap;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * The two warps of {@link HopperForward} that copy tiles by TMA. One draws work items from the queue and copies Q and K,
 * and the other copies V: with small pages one warp alone cannot start copies as fast as they are used.
 */
final class HopperProducer {
    private final Ptx ptx;
    private final Variant variant;
    private final HopperStages stages;

    HopperProducer(Ptx ptx, Variant variant, HopperStages stages) {
        this.ptx = ptx;
        this.variant = variant;
        this.stages = stages;
    }

    void run() {
        ptx.branch(ptx.warp().is(0), this::drawAndCopyKeys);
        ptx.branch(
                ptx.warp().is(1),
                () -> stages.forEachItem(item -> copyBlocks(item, V_MAP, V, stages.values, stages::v, () -> {})));
    }

    private void drawAndCopyKeys() {
        I32 index = ptx.block();
        ptx.repeatWhile(() -> publish(index), () -> {
            Item item = Item.inShared(ptx, variant, stages.itemSlot());
            // Q has one stage, which is free later than K's first.
            copyBlocks(item, K_MAP, K, stages.keys, stages::k, () -> copyQueries(item));
            stages.items.advance();
            index.set(draw());
        });
    }

    /** Hands an item to the other warps and says whether there was one. If not, they get one with no tokens, and stop. */
    private Pred publish(I32 index) {
        Pred exists = index.lessThan(Item.count(ptx));
        Pred holdsField = ptx.lane().lessThan(WorkTable.ITEM_WORDS);
        I32 field = ptx.constant(0);
        exists.and(holdsField)
                .guard(
                        "ld.global.nc.b32",
                        field,
                        Item.address(ptx, index).plus(ptx.lane(), Integer.BYTES).at(0));
        stages.items.awaitFree();
        holdsField.guard(
                "st.shared.b32",
                stages.itemSlot().plus(ptx.lane().times(Integer.BYTES)).at(0),
                field);
        stages.items.markFull();
        ptx.syncWarp();
        return exists;
    }

    /** Each item is followed by one draw, so a counter that wraps at their number is back at zero for the next launch. */
    private I32 draw() {
        I32 drawn = ptx.constant(0);
        I64 queue = AttentionArguments.word(ptx, ptx.constant(WorkTable.QUEUE));
        isLeader()
                .guard(
                        "atom.global.inc.u32",
                        drawn,
                        queue.at(0),
                        Item.count(ptx).plus(-1));
        return drawn.uniform().plus(ptx.blocks());
    }

    /** Copies an item's blocks of K or V, one piece a lane. {@code afterFirst} follows the first block. */
    private void copyBlocks(
            Item item,
            TensorMap map,
            Arguments.RowsField tensor,
            Ring ring,
            Supplier<SharedTile> stage,
            Runnable afterFirst) {
        int piece = variant.pieceKeys();
        Pred copies = ptx.lane().lessThan(variant.tile().keys() / piece);
        I32 tileRow = variant.isPaged() ? ptx.lane().times(piece) : ptx.constant(0);
        ptx.loop(0, item.get(WorkTable.BLOCKS).max(1).uniform(), 1, n -> {
            I32 firstKey = item.blocks().apply(n).firstKey().plus(tileRow);
            I32 live = item.get(WorkTable.KEY_END).minus(firstKey).min(piece).max(0);
            List<I32> box = box(item, tensor, item.places().apply(firstKey, copies.and(live.greaterThan(0))), live);
            copy(
                    ring,
                    stage.get(),
                    ptx.constant(variant.tile().keys()),
                    copies,
                    tile -> map.load(ptx, tile, tileRow, ring, box));
            ptx.branch(n.is(0), afterFirst);
        });
    }

    /** See {@link AttentionArguments#K_MAP}. An empty piece points its last row at the tensor's start, which is mapped. */
    private List<I32> box(Item item, Arguments.RowsField tensor, Item.Place place, I32 live) {
        I32 skipped = ptx.constant(variant.pieceKeys()).minus(live);
        UnaryOperator<I32> ifLive = index -> live.is(0).select(ptx.constant(0), index);
        I32 row = live.is(0).select(ptx.constant(1), place.row()).minus(skipped);
        I64 offset = ptx.i64("mul.wide.s32", row, tensor.rowStride().get(ptx).low())
                .plus(ifLive.apply(place.outer()), tensor.outerStride().get(ptx))
                .plus(
                        ifLive.apply(item.get(WorkTable.KV_HEAD)),
                        tensor.headStride().get(ptx));
        return Stream.concat(Stream.of(skipped), TensorMap.offsetCoordinates(ptx, offset).stream())
                .toList();
    }

    private void copyQueries(Item item) {
        I32 rows = ptx.constant(variant.tile().rows());
        List<I32> box =
                List.of(item.get(WorkTable.FIRST_HEAD), item.get(WorkTable.QUERY_ROW), item.get(WorkTable.QUERY_OUTER));
        copy(
                stages.queries,
                stages.q(),
                rows.minus(rows.modulo(PACK.get(ptx))),
                isLeader(),
                tile -> Q_MAP.load(ptx, tile, ptx.constant(0), stages.queries, box));
    }

    private void copy(Ring ring, SharedTile tile, I32 rows, Pred copiers, Consumer<SharedTile> start) {
        ring.awaitFree();
        ring.expect(isLeader(), rows.times(tile.panels() * SharedTile.ROW_BYTES));
        ptx.when(copiers, () -> start.accept(tile));
        ptx.syncWarp();
        ring.advance();
    }

    private Pred isLeader() {
        return ptx.lane().is(0);
    }
}
