package io.eyewall.kernels.ptx;

import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.util.function.BiConsumer;

/** The frame of the small kernels, in which each warp takes tasks in turn, whatever the grid's size. */
public final class WarpTasks {
    private static final int WARPS = 4;

    private WarpTasks() {}

    /** As many as there are tasks for, but no more than fill the device. */
    public static int blocks(long tasks, int threads, int processors) {
        int warps = threads / Ptx.WARP;
        return (int) Math.min(Math.ceilDiv(tasks, warps), 16L * WARPS / warps * processors);
    }

    /** Calls {@code task} with each pair of indices below {@code outer} and {@code inner}, whose product may pass 2³¹. */
    static Source emit(Ptx ptx, Target target, Arguments arguments, I32 outer, I32 inner, BiConsumer<I32, I32> task) {
        int warps = target.hasIndependentWarps() ? WARPS : 1;
        I32 first = ptx.block().times(warps).plus(ptx.warp());
        I32 stride = ptx.blocks().times(warps);
        I32 i = first.over(inner);
        I32 j = first.modulo(inner);
        ptx.repeatWhile(() -> i.lessThan(outer), () -> {
            task.accept(i, j);
            I32 next = j.plus(stride);
            i.set(i.plus(next.over(inner)));
            j.set(next.modulo(inner));
        });
        return ptx.finish(target, arguments, warps * Ptx.WARP, 1, 0);
    }
}
