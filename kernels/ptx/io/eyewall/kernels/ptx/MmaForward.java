package io.eyewall.kernels.ptx;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.K;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.Q;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.V;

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
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.AsyncCopy;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Warp;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * FlashAttention-2's forward pass, on {@code mma.sync} with a {@code cp.async} pipeline. With one warp and 16 rows it is
 * also the decode kernel: warps then stream their keys independently, and nothing waits for another.
 */
public final class MmaForward {
    private final Ptx ptx = new Ptx();
    private final Variant variant;
    private final Tile tile;
    private final SharedTile q;
    private final SharedTile k;
    private final SharedTile v;
    private final AsyncCopy copy;
    private final int sharedBytes;

    private MmaForward(Variant variant) {
        this.variant = variant;
        this.tile = variant.tile();
        int keysAt = SharedTile.bytes(tile.rows(), variant.dim());
        int valuesAt = keysAt + tile.stages() * SharedTile.bytes(tile.keys(), variant.dim());
        sharedBytes = valuesAt + tile.stages() * SharedTile.bytes(tile.keys(), variant.valueDim());
        q = new SharedTile(ptx.shared(), tile.rows(), variant.dim());
        k = new SharedTile(ptx.shared().plus(keysAt), tile.keys(), variant.dim());
        v = new SharedTile(ptx.shared().plus(valuesAt), tile.keys(), variant.valueDim());
        copy = new AsyncCopy(ptx, tile.threads());
    }

    /** Whether the kernel can be written for this tile. */
    public static boolean accepts(Tile tile) {
        return Set.of(32, 64, 128, 256).contains(tile.threads())
                && tile.rows() % (tile.threads() / 2) == 0
                && tile.keys() % Math.max(16, tile.threads() / 8) == 0
                && tile.stages() >= 2;
    }

    public static Source emit(Variant variant, Target target) {
        MmaForward kernel = new MmaForward(variant);
        if (target.hasDependentLaunch()) {
            kernel.ptx.op(
                    "griddepcontrol.launch_dependents"); // the merge starts up meanwhile, then waits for this grid
        }
        Item.forEach(kernel.ptx, variant, kernel::attend);
        return kernel.ptx.finish(
                target, AttentionArguments.LAYOUT, variant.tile().threads(), 1, kernel.sharedBytes);
    }

    private void attend(Item item) {
        int warpRows = tile.rows() / (tile.threads() / Ptx.WARP);
        I32 firstRow = ptx.thread().shiftRight(5).times(warpRows);
        List<I32> rows = IntStream.range(0, warpRows / 8)
                .mapToObj(row -> firstRow.plus(Accumulator.firstRow(ptx)).plus(8 * row))
                .toList();
        I32 count = item.get(WorkTable.BLOCKS);
        Function<I32, Item.Block> blocks = item.blocks();
        Function<I32, List<AsyncCopy.Row>> keyRows = item.keyRows(List.of(K, V), true);
        Consumer<I32> fetch = n -> {
            ptx.branch(n.lessThan(count), () -> {
                I32 firstKey = blocks.apply(n).firstKey();
                I32 stage = n.modulo(tile.stages());
                copy.start(List.of(k.stage(stage), v.stage(stage)), row -> keyRows.apply(firstKey.plus(row)));
            });
            copy.commit();
        };

        copy.start(List.of(q), row -> {
            Item.Query query = item.query(row);
            return List.of(new AsyncCopy.Row(item.locate(Q, query), query.live()));
        });
        ptx.loop(0, ptx.constant(tile.stages() - 1), 1, fetch);

        Warp warp = new Warp(ptx, variant.dtype());
        Scores scores = new Scores(item, rows);
        OnlineSoftmax softmax = new OnlineSoftmax(ptx, variant, rows.size());
        Accumulator products = new Accumulator(ptx, warpRows, tile.keys());
        Operand weights = new Operand(ptx, variant.dtype(), products);
        Accumulator out = new Accumulator(ptx, warpRows, Sizes.roundUp(variant.valueDim(), 16));
        out.zero();
        ptx.loop(0, count, 1, n -> {
            Item.Block block = blocks.apply(n);
            copy.await(tile.stages() - 2);
            fetch.accept(n.plus(tile.stages() - 1)); // into the stage that every warp has just left
            I32 stage = n.modulo(tile.stages());
            warp.multiplyTransposed(products, q, firstRow, k.stage(stage));
            weights.set(softmax.absorb(scores.of(products, block)));
            ptx.branch(softmax.hasRisen(), () -> softmax.rescale(out));
            warp.accumulate(out, weights, v.stage(stage));
        });
        new Epilogue(item, rows, softmax, out).storeVectors();
        copy.await(0);
    }
}
