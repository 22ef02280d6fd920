package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;

/** Copies from shared to global memory by Hopper's copy engine, of what a warp has just written. */
public final class BulkStores {
    private BulkStores() {}

    public static void copy(Ptx ptx, Pred wanted, I64 target, I32 source, int bytes) {
        start(ptx, wanted, "cp.async.bulk.global.shared::cta.bulk_group", target, source, bytes);
    }

    /** Adds floats to those at the target. */
    public static void add(Ptx ptx, Pred wanted, I64 target, I32 source, int bytes) {
        start(ptx, wanted, "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32", target, source, bytes);
    }

    /** Until the warp's sources may be overwritten, or its block may end. */
    public static void awaitReads(Ptx ptx) {
        ptx.op("cp.async.bulk.wait_group.read", 0);
        ptx.syncWarp();
    }

    private static void start(Ptx ptx, Pred wanted, String instruction, I64 target, I32 source, int bytes) {
        Warpgroup.publishWrites(ptx);
        ptx.syncWarp();
        wanted.guard(instruction, target.at(0), source.at(0), bytes);
        ptx.op("cp.async.bulk.commit_group");
    }
}
