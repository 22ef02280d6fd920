package io.eyewall.kernels.ptx;

import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.ptx.attention.GradientWork;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.BulkStores;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.Ring;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Warpgroup;
import io.eyewall.kernels.ptx.tile.Warpgroup.Pending;

/**
 * {@code dQ += dS K} inside {@link HopperBackward}'s kernel for the keys. It sums over both warpgroups' keys, so they share dS
 * through shared memory. Each takes the product a block late, and so never waits for the other.
 */
final class FusedQueries {
    static final int STAGES = 3;

    private static final int NO_PLACE = -1;

    private final Ptx ptx;
    private final GradientWork work;
    private final Warpgroup warpgroup;
    private final I32 group;
    private final SharedTile keys;
    private final SharedTile shared;
    private final I32 staging;
    private final Ring written;
    private final Ring read;
    private final Accumulator patch;

    /** Of the first query of the block whose product is next. */
    private final I32 place;

    FusedQueries(GradientWork work, Warpgroup warpgroup, I32 group, SharedTile keys, I32 area, I32 barriers) {
        this.ptx = work.ptx();
        this.work = work;
        this.warpgroup = warpgroup;
        this.group = group;
        this.keys = keys;
        shared = new SharedTile(area, keys.rows(), work.variant().tile().keys());
        staging = area.plus(STAGES * shared.bytes());
        written = new Ring(ptx, barriers, STAGES);
        read = new Ring(ptx, barriers, STAGES);
        patch = new Accumulator(ptx, 16, QuerySums.SIDE);
        // The first block has none before it. It multiplies a stage that nothing wrote and drops the result, which
        // saves a branch.
        place = ptx.constant(NO_PLACE);
        written.markFull();
        written.advance();
    }

    static int bytes(Tile tile) {
        return STAGES * SharedTile.bytes(tile.rows(), tile.keys()) + 2 * QuerySums.PATCH_BYTES;
    }

    void share(Operand scoreChanges) {
        written.awaitFree();
        scoreChanges.store(shared.stage(written.stage()), warp().times(16));
        Warpgroup.publishWrites(ptx);
        written.markFull();
        written.advance();
    }

    /** The warpgroups divide the block's queries, or with only 64 of those, the channels. */
    Pending startEarlier() {
        read.awaitFull();
        SharedTile changes = shared.stage(read.stage());
        return changes.panels() == 2
                ? warpgroup.multiplyFromTransposed(patch, changes.slice(group, QuerySums.SIDE), keys)
                : warpgroup.multiplyFromTransposed(patch, changes, keys.slice(group, QuerySums.SIDE));
    }

    void add(Pending earlier) {
        earlier.await();
        read.release(ptx.lane().is(0));
        QuerySums.add(work, patch, staging, warp(), place, place.greaterThan(NO_PLACE));
    }

    void follow(GradientWork.Block block) {
        place.set(work.place(block.head(), block.first()));
    }

    void finish() {
        add(startEarlier());
        BulkStores.awaitReads(ptx);
    }

    private I32 warp() {
        return ptx.warp().plus(-4);
    }
}
