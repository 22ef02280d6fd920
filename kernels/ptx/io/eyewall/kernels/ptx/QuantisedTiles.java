package io.eyewall.kernels.ptx;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.K;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.KEY_UNIT;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.VALUE_UNIT;

import io.eyewall.DType;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.memory.Records;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.BlockScaling;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.attention.Scores;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.MatrixUnit;
import io.eyewall.kernels.ptx.emit.Minifloats;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.AsyncCopy;
import io.eyewall.kernels.ptx.tile.CodeProducts;
import io.eyewall.kernels.ptx.tile.Fp8Warp;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.RecordTile;
import io.eyewall.kernels.ptx.tile.Scales;
import io.eyewall.kernels.ptx.tile.SharedMemory;
import io.eyewall.kernels.ptx.tile.SharedTile;
import io.eyewall.kernels.ptx.tile.Widening;
import io.eyewall.kernels.ptx.tile.WideningBlock;
import io.eyewall.kernels.ptx.tile.WideningWarp;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Keys and values as {@link Records}: from a quantised cache, or for FP8 attention, native or emulated. */
final class QuantisedTiles implements MmaTiles {
    private final Ptx ptx;
    private final Variant variant;
    private final Target target;
    private final SharedTile q;
    private final RecordTile records;
    private final int sharedBytes;

    /** Weights are multiplied by their values' scales, which F16 lacks the range for. */
    private final CodeProducts valueWarp;

    private final CodeProducts keyWarp;

    QuantisedTiles(Ptx ptx, Variant variant, Target target) {
        this.target = target;
        this.ptx = ptx;
        this.variant = variant;
        Tile tile = variant.tile();
        SharedMemory memory = new SharedMemory(ptx);
        q = memory.tiles(1, tile.rows(), variant.queryColumns());
        Function<DType, CodeProducts> products = dtype -> new WideningWarp(ptx, variant.coding(), dtype);
        if (target.unit() != MatrixUnit.MMA_SYNC) {
            ValueSlices slices = ValueSlices.of(variant, target.unit());
            WideningBlock.Room room = new WideningBlock.Room(
                    memory.tiles(1, variant.coding().isFp8Attention() ? tile.rows() : 0, variant.dim()),
                    memory.tiles(1, tile.keys(), Math.max(variant.dim(), slices.columns())),
                    values -> slices.own(ptx, values));
            products = dtype ->
                    new WideningBlock(new Widening(ptx, variant.coding(), dtype), target.unit(), tile.threads(), room);
        }
        records = new RecordTile(
                ptx,
                memory.reserve(tile.stages() * tile.keys() * variant.records().bytes()),
                tile.keys(),
                variant.records());
        sharedBytes = memory.bytes();
        valueWarp = products.apply(DType.BF16);
        keyWarp = variant.coding().isFp8Attention() ? valueWarp : products.apply(variant.dtype());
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
    public List<BiConsumer<I32, I32>> fetchers(Item item) {
        Function<I32, List<AsyncCopy.Row>> keyRows = item.keyRows(List.of(K), true);
        I32 end = item.get(WorkTable.KEY_END);
        return List.of((firstKey, stage) -> records.stage(stage)
                .start(variant.tile().threads() / ptx.spread().lanes(), variant.pieceKeys(), row -> {
                    I32 key = firstKey.plus(row);
                    return new RecordTile.Piece(keyRows.apply(key).getFirst().address(), end.minus(key));
                }));
    }

    @Override
    public Products products(Item item, List<I32> rows, OnlineSoftmax softmax) {
        Scores scores = new Scores(item, rows);
        if (variant.coding().isFp8Attention() && keyWarp instanceof WideningBlock block) {
            new AsyncCopy(ptx, variant.tile().threads()).await(0);
            block.widenQueries(q);
        }
        return variant.coding().isFp8Attention()
                ? new Fp8(new BlockScaling(item, rows, scores, softmax))
                : new FromCache(scores, softmax);
    }

    private final class FromCache implements Products {

        private final Scores scores;
        private final OnlineSoftmax softmax;

        FromCache(Scores scores, OnlineSoftmax softmax) {
            this.scores = scores;
            this.softmax = softmax;
        }

        @Override
        public void weigh(Accumulator products, I32 firstRow, Item.Block block, I32 stage) {
            RecordTile tile = records.stage(stage);
            keyWarp.multiplyKeys(products, q, firstRow, tile);
            List<Scales> scales = IntStream.range(0, products.perRow())
                    .mapToObj(i -> variant.coding().hasNarrowScales()
                            ? new Scales(KEY_UNIT.get(ptx), VALUE_UNIT.get(ptx))
                            : tile.fp8Scales(
                                    Accumulator.firstColumn(ptx), ptx.spread().column(i)))
                    .toList();
            products.update((_, i, x) -> x.times(times(scales.get(i).key(), keyWarp.shortfall())));
            scores.weigh(products, block, softmax)
                    .update((_, i, x) -> x.times(times(scales.get(i).value(), valueWarp.shortfall())));
        }

        @Override
        public void accumulate(Accumulator out, I32 stage, Operand weights) {
            valueWarp.accumulate(out, weights, records.stage(stage));
        }

        @Override
        public DType weightType() {
            return DType.BF16;
        }

        private static F32 times(F32 scale, float factor) {
            return factor == 1 ? scale : scale.times(factor);
        }
    }

    /** BF16 holds every E4M3 value, so the emulation multiplies the same numbers. */
    private final class Fp8 implements Products {
        private final Fp8Warp warp = new Fp8Warp(ptx, target);
        private final BlockScaling scaling;

        Fp8(BlockScaling scaling) {
            this.scaling = scaling;
        }

        @Override
        public void weigh(Accumulator products, I32 firstRow, Item.Block block, I32 stage) {
            RecordTile tile = records.stage(stage);
            if (variant.nativeFp8()) {
                warp.multiplyKeys(products, q, firstRow, tile);
            } else {
                keyWarp.multiplyKeys(products, q, firstRow, tile);
            }
            scaling.absorb(products, block, tile.fp8Scales(ptx.constant(0), 0));
            if (!variant.nativeFp8()) {
                products.update((_, _, weight) -> Minifloats.round(weight, Minifloat.E4M3));
            }
        }

        @Override
        public void accumulate(Accumulator out, I32 stage, Operand weights) {
            if (variant.nativeFp8()) {
                warp.accumulate(out, weights, records.stage(stage));
            } else {
                valueWarp.accumulate(out, weights, records.stage(stage));
            }
        }

        @Override
        public DType weightType() {
            return variant.nativeFp8() ? DType.E4M3 : DType.BF16;
        }
    }
}
