package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.Side;
import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.ptx.attention.AttentionArguments;
import io.eyewall.kernels.ptx.attention.GradientVariant;
import io.eyewall.kernels.ptx.attention.GradientWork;
import io.eyewall.kernels.ptx.attention.ScoreGradients;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.AsyncCopy;
import io.eyewall.kernels.ptx.tile.FloatTile;
import io.eyewall.kernels.ptx.tile.SharedMemory;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** One {@link Side} of the backward pass without tensor cores, for F32 and unaligned rows. It works in slices, as {@link GeneralForward} does. */
public final class GeneralBackward {
    private final Ptx ptx = new Ptx();
    private final GradientVariant kind;
    private final Variant variant;
    private final Tile tile;
    private final GradientWork work;
    private final I32 firstRow = ptx.warp().times(16);
    private final FloatTile own;
    private final FloatTile other;
    private final FloatTile weights;
    private final SharedMemory memory = new SharedMemory(ptx);

    private GeneralBackward(GradientVariant kind) {
        this.kind = kind;
        variant = kind.forward();
        tile = variant.tile();
        work = kind.work(ptx);
        int slice = GeneralForward.sliceOf(Math.max(variant.dim(), variant.valueDim()));
        own = memory.floats(tile.rows(), slice);
        other = memory.floats(tile.keys(), slice);
        weights = memory.floats(tile.rows(), tile.keys());
    }

    /** Whether the kernel can be written for this tile. */
    public static boolean accepts(Tile tile) {
        return GeneralForward.accepts(tile) && GradientSchedule.CHUNK % tile.keys() == 0;
    }

    public static Source emit(GradientVariant kind, Target target) {
        GeneralBackward kernel = new GeneralBackward(kind);
        Variant variant = kind.forward();
        Ptx ptx = kernel.ptx;
        ptx.loop(
                0,
                ptx.constant(Math.max(variant.dim(), kind.sumsValues() ? variant.valueDim() : 0)),
                kernel.own.columns(),
                kernel::sum);
        return ptx.finish(target, AttentionArguments.LAYOUT, kernel.tile.threads(), 1, kernel.memory.bytes());
    }

    private void sum(I32 firstChannel) {
        List<I32> rows = Accumulator.ownRows(ptx, ptx.warp());
        ScoreGradients gradients = new ScoreGradients(work, kind.derivative(), rows);
        Accumulator sums = zeros(own.columns());
        Optional<Accumulator> valueSums = kind.sumsValues() ? Optional.of(zeros(own.columns())) : Optional.empty();
        work.forEachBlock(block -> {
            Accumulator products = multiply(0, variant.dim(), block);
            Accumulator changes = multiply(1, variant.valueDim(), block);
            gradients.apply(products, () -> changes, block, gradients.inGlobalMemory(block));
            accumulate(sums, changes, 0, variant.dim(), firstChannel, block);
            valueSums.ifPresent(dv -> accumulate(dv, products, 1, variant.valueDim(), firstChannel, block));
        });
        work.writeScaled(sums, rows, firstChannel, false);
        valueSums.ifPresent(dv -> work.writeValueGradients(dv, rows, firstChannel, false));
    }

    /** The product of each side's {@code which}th tensor. */
    private Accumulator multiply(int which, int channels, GradientWork.Block block) {
        Accumulator result = zeros(tile.keys());
        ptx.loop(0, ptx.constant(channels), own.columns(), depth -> {
            ptx.syncBlock();
            fill(own, channels, depth, row -> work.ownRow(kind.ownTensors().get(which), row));
            fill(
                    other,
                    channels,
                    depth,
                    row -> work.otherRow(kind.otherTensors().get(which), block, row));
            ptx.syncBlock();
            own.addProductWithTransposed(result, firstRow, other);
        });
        return result;
    }

    private void accumulate(
            Accumulator sums,
            Accumulator factors,
            int which,
            int channels,
            I32 firstChannel,
            GradientWork.Block block) {
        ptx.syncBlock();
        fill(
                other,
                channels,
                firstChannel,
                row -> work.otherRow(kind.otherTensors().get(which), block, row));
        weights.store(factors, firstRow);
        ptx.syncBlock();
        weights.addProduct(sums, firstRow, other);
    }

    private void fill(FloatTile target, int channels, I32 firstChannel, Function<I32, AsyncCopy.Row> locate) {
        DType dtype = variant.dtype();
        target.fill(
                (row, column) ->
                        row.plus(firstChannel.plus(column), dtype.bytes()).load(dtype, 0),
                tile.threads() / Ptx.WARP,
                ptx.constant(channels).minus(firstChannel),
                locate);
    }

    private Accumulator zeros(int columns) {
        Accumulator zeros = new Accumulator(ptx, 16, columns);
        zeros.zero();
        return zeros;
    }
}
