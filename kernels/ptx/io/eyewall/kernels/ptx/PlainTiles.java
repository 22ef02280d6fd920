package io.eyewall.kernels.ptx;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.K;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.V;

import io.eyewall.DType;
import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.attention.Scores;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.AsyncCopy;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Warp;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;

/** Keys and values in a 16-bit type. */
final class PlainTiles implements MmaTiles {
    private final Ptx ptx;
    private final Variant variant;
    private final SharedTile q;
    private final SharedTile k;
    private final SharedTile v;
    private final int sharedBytes;

    PlainTiles(Ptx ptx, Variant variant) {
        this.ptx = ptx;
        this.variant = variant;
        Tile tile = variant.tile();
        int keysAt = SharedTile.bytes(tile.rows(), variant.dim());
        int valuesAt = keysAt + tile.stages() * SharedTile.bytes(tile.keys(), variant.dim());
        sharedBytes = valuesAt + tile.stages() * SharedTile.bytes(tile.keys(), variant.valueDim());
        q = new SharedTile(ptx.shared(), tile.rows(), variant.dim());
        k = new SharedTile(ptx.shared().plus(keysAt), tile.keys(), variant.dim());
        v = new SharedTile(ptx.shared().plus(valuesAt), tile.keys(), variant.valueDim());
    }

    @Override
    public int sharedBytes() {
        return sharedBytes;
    }

    @Override
    public SharedTile queries() {
        return q;
    }

    @Override
    public BiConsumer<I32, I32> fetcher(Item item) {
        AsyncCopy copy = new AsyncCopy(ptx, variant.tile().threads());
        Function<I32, List<AsyncCopy.Row>> keyRows = item.keyRows(List.of(K, V), true);
        return (firstKey, stage) ->
                copy.start(List.of(k.stage(stage), v.stage(stage)), row -> keyRows.apply(firstKey.plus(row)));
    }

    @Override
    public Products products(Item item, List<I32> rows, OnlineSoftmax softmax) {
        Warp warp = new Warp(ptx, variant.dtype());
        Scores scores = new Scores(item, rows);
        return new Products() {
            @Override
            public void weigh(Accumulator products, I32 firstRow, Item.Block block, I32 stage) {
                warp.multiplyTransposed(products, q, firstRow, k.stage(stage));
                scores.weigh(products, block, softmax);
            }

            @Override
            public void accumulate(Accumulator out, I32 stage, Operand weights) {
                warp.accumulate(out, weights, v.stage(stage));
            }

            @Override
            public DType weightType() {
                return variant.dtype();
            }
        };
    }
}
