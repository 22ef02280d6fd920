package io.eyewall.internal.tornado;

import static io.eyewall.internal.Checks.require;

import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;

/** Grids of one axis. */
final class Grids {
    private Grids() {}

    /** Whole work groups that cover {@code threads}, and at least one. */
    static WorkerGrid of(long threads, int group) {
        require(
                threads < Integer.MAX_VALUE - group,
                "this call needs %,d threads, and the Java kernels' limit is 2^31: divide the batch",
                threads);
        WorkerGrid grid = new WorkerGrid1D((int) Math.max(1, Math.ceilDiv(threads, group)) * group);
        grid.setLocalWork(group, 1, 1);
        return grid;
    }
}
