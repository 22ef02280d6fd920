package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.attention.Scores;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Warp;
import java.util.List;
import java.util.function.BiConsumer;

/** MLA's latents, whose one tile is both K and V. No warp has the registers for all 512 sums of a row, so four share it. */
final class LatentTiles implements MmaTiles {
    private static final int SLICES = 4;

    private final Ptx ptx;
    private final Variant variant;
    private final SharedTile q;
    private final SharedTile latents;

    LatentTiles(Ptx ptx, Variant variant) {
        this.ptx = ptx;
        this.variant = variant;
        q = new SharedTile(ptx.shared(), variant.tile().rows(), variant.dim());
        latents = new SharedTile(ptx.shared().plus(q.bytes()), variant.tile().keys(), variant.dim());
    }

    @Override
    public int sharedBytes() {
        return q.bytes() + variant.tile().stages() * latents.bytes();
    }

    @Override
    public SharedTile queries() {
        return q;
    }

    @Override
    public int valueSlices() {
        return SLICES;
    }

    @Override
    public BiConsumer<I32, I32> fetcher(Item item) {
        LatentCopy copy = new LatentCopy(item, variant.tile().threads(), false);
        return (firstKey, stage) -> copy.start(copy.locate(firstKey), latents.stage(stage));
    }

    @Override
    public Products products(Item item, List<I32> rows, OnlineSoftmax softmax) {
        Warp warp = new Warp(ptx, variant.dtype());
        Scores scores = new Scores(item, rows);
        return new Products() {
            @Override
            public void weigh(Accumulator products, I32 firstRow, Item.Block block, I32 stage) {
                warp.multiplyTransposed(products, q, firstRow, latents.stage(stage));
                scores.weigh(products, block, softmax);
            }

            @Override
            public void accumulate(Accumulator out, I32 stage, Operand weights) {
                warp.accumulate(
                        out, weights, latents.stage(stage).slice(ptx.warp().modulo(SLICES), out.columns()));
            }

            @Override
            public DType weightType() {
                return variant.dtype();
            }
        };
    }
}
