package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.List;

/**
 * When a main loop's blocks are copied to shared memory. Several stages hold blocks ahead. A single one takes its values while its keys
 * are multiplied, and the next keys while its values are, if it holds them apart.
 */
public final class BlockStream {
    private final Ptx ptx;
    private final AsyncCopy copy;
    private final int stages;
    private final I32 count;
    private final List<Part> parts;

    /** Starts copying one part of the {@code n}th block into a stage. It is given the blocks in order. */
    @FunctionalInterface
    public interface Part {
        void start(I32 n, I32 stage);
    }

    /** Starts the first copies of {@code count} blocks. {@code parts} is the whole of a block, or with one stage its keys and its values. */
    public BlockStream(Ptx ptx, AsyncCopy copy, int stages, I32 count, List<Part> parts) {
        this.ptx = ptx;
        this.copy = copy;
        this.stages = stages;
        this.count = count;
        this.parts = parts;
        if (stages > 1) {
            ptx.loop(0, ptx.constant(stages - 1), 1, n -> fetch(0, n));
        } else if (parts.size() > 1) {
            fetch(0, ptx.constant(0));
        } else {
            copy.commit();
        }
    }

    /** Waits for the {@code n}th block's keys, and returns its stage. Each wait also finds every warp done with what is copied next. */
    public I32 awaitKeys(I32 n) {
        if (stages > 1) {
            copy.await(stages - 2);
            fetch(0, n.plus(stages - 1));
        } else if (parts.size() > 1) {
            copy.await(0);
            fetch(1, n);
        } else {
            ptx.syncBlock();
            fetch(0, n);
            copy.await(0);
        }
        return n.modulo(stages);
    }

    public void awaitValues(I32 n) {
        if (parts.size() > 1) {
            copy.await(0);
            fetch(0, n.plus(1));
        }
    }

    private void fetch(int part, I32 n) {
        ptx.branch(n.lessThan(count), () -> parts.get(part).start(n, n.modulo(stages)));
        copy.commit();
    }
}
