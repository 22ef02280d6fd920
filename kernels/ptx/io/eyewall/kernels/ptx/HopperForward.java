package io.eyewall.kernels.ptx;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.AttentionArguments;
import io.eyewall.kernels.ptx.attention.Epilogue;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.attention.Scores;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Turns;
import io.eyewall.kernels.ptx.tile.Warpgroup;
import io.eyewall.kernels.ptx.tile.Warpgroup.Pending;
import java.util.List;
import java.util.function.Function;

/**
 * FlashAttention-3's forward pass. Blocks are persistent; in each, producer warps copy tiles by TMA while two or three
 * warpgroups multiply them, and each block's softmax runs under the previous block's product with V.
 */
public final class HopperForward {
    private final Ptx ptx = new Ptx();
    private final Variant variant;
    private final HopperStages stages;
    private final int consumers;

    private HopperForward(Variant variant) {
        this.variant = variant;
        this.stages = new HopperStages(ptx, variant);
        this.consumers = variant.tile().rows() / Warpgroup.ROWS;
    }

    /** Whether the kernel can be written for this tile. */
    public static boolean accepts(Tile tile) {
        return (tile.rows() == 128 || tile.rows() == 192)
                && tile.threads() == 2 * tile.rows() + Warpgroup.THREADS
                && tile.keys() % 16 == 0
                && tile.keys() <= 256
                && tile.stages() >= 2;
    }

    public static Source emit(Variant variant) {
        return new HopperForward(variant).emit();
    }

    private Source emit() {
        stages.initialise(consumers * Warpgroup.THREADS);
        I32 group = ptx.thread().shiftRight(7).uniform();
        ptx.branch(
                group.is(0),
                () -> {
                    ptx.op("setmaxnreg.dec.sync.aligned.u32", consumers == 2 ? 24 : 32);
                    new HopperProducer(ptx, variant, stages).run();
                },
                () -> {
                    ptx.op("setmaxnreg.inc.sync.aligned.u32", consumers == 2 ? 240 : 160);
                    consume(group.plus(-1));
                });
        return ptx.finish(
                Target.HOPPER, AttentionArguments.LAYOUT, variant.tile().threads(), 1, stages.bytes());
    }

    private void consume(I32 group) {
        Warpgroup warpgroup = new Warpgroup(ptx, variant.dtype(), group);
        Turns turns = new Turns(ptx, group, consumers);
        stages.forEachItem(item -> attend(item, warpgroup, turns));
    }

    /** An item with no blocks still runs one, which is all zeros and all masked. */
    private void attend(Item item, Warpgroup warpgroup, Turns turns) {
        I32 firstRow = ptx.thread().shiftRight(5).plus(-4).times(16).plus(Accumulator.firstRow(ptx));
        List<I32> rows = List.of(firstRow, firstRow.plus(8));
        Pred leader = ptx.lane().is(0);
        Function<I32, Item.Block> blocks = item.blocks();
        Scores scores = new Scores(item, rows);
        OnlineSoftmax softmax = new OnlineSoftmax(ptx, variant, rows.size());
        Accumulator products = new Accumulator(ptx, 16, variant.tile().keys());
        Operand weights = new Operand(ptx, variant.dtype(), products);
        Accumulator out = new Accumulator(ptx, 16, Sizes.roundUp(variant.valueDim(), SharedTile.PANEL_COLUMNS));

        Item.Block first = blocks.apply(ptx.constant(0));
        stages.queries.awaitFull();
        stages.keys.awaitFull();
        warpgroup.multiplyTransposed(products, stages.q(), stages.k()).await();
        stages.keys.release(leader);
        weights.set(softmax.absorb(scores.of(products, first)));
        out.zero();

        ptx.loop(1, item.get(WorkTable.BLOCKS).uniform(), 1, n -> {
            Item.Block block = blocks.apply(n);
            stages.keys.awaitFull();
            turns.take();
            Pending next = warpgroup.multiplyTransposed(products, stages.q(), stages.k());
            stages.values.awaitFull();
            Pending mixed = warpgroup.accumulate(out, weights, stages.v());
            turns.pass();
            next.await();
            stages.keys.release(leader);
            softmax.absorb(scores.of(products, block));
            // The branch also keeps the assembler from moving this wait above the exponentials.
            ptx.branch(softmax.hasRisen(), () -> softmax.rescale(mixed.await()), mixed::await);
            stages.values.release(leader);
            weights.set(products);
        });

        stages.queries.release(leader);
        stages.values.awaitFull();
        warpgroup.accumulate(out, weights, stages.v()).await();
        stages.values.release(leader);
        new Epilogue(item, rows, softmax, out).storeVectors();
    }
}
