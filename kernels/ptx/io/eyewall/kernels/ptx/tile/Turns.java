package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;

/** Has warpgroups do one part of their loop in rotation, so that one's softmax runs under the others' products. */
public final class Turns {
    private static final int PAIR = 2 * Warpgroup.THREADS;

    private final Ptx ptx;
    private final I32 own;
    private final I32 next;

    public Turns(Ptx ptx, I32 group, int groups) {
        this.ptx = ptx;
        this.own = group.plus(1); // barrier 0 is the whole block's
        this.next = group.plus(1).modulo(groups).plus(1);
        ptx.branch(group.is(groups - 1), this::pass);
    }

    public void take() {
        ptx.op("bar.sync", own, PAIR);
    }

    public void pass() {
        ptx.op("bar.arrive", next, PAIR);
    }
}
