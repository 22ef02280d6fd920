package io.eyewall.kernels.ptx.tile;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Spread;
import java.util.List;
import java.util.function.Consumer;

/**
 * The two products of attention by plain multiply-adds, for a whole block of threads. Rows pass through shared memory as F32, a slice at a time, so
 * any head fits.
 */
public final class SlicedProducts {
    private static final int WIDEST = 128;

    /** OpenCL promises only 32 KiB. */
    private static final int NARROW = 32;

    private final Ptx ptx;
    private final Tile tile;
    private final I32 firstRow;
    private final FloatTile own;
    private final FloatTile other;

    /** The same memory as {@link #other}, as some of its rows and all the channels of a sum. */
    private final FloatTile values;

    private final FloatTile weights;

    /** Scores are over at most {@code channels}, and sums over at most {@code summed}, which may be 0. */
    public SlicedProducts(Ptx ptx, SharedMemory memory, Tile tile, int channels, int summed, boolean narrow) {
        this.ptx = ptx;
        this.tile = tile;
        int slice = narrow ? NARROW : sliceOf(channels);
        int width = summed == 0 ? 0 : sliceOf(summed);
        int valueRows = narrow && width > 2 * NARROW
                ? Sizes.gcd(tile.keys(), 16)
                : narrow ? Sizes.gcd(tile.keys(), 32) : tile.keys();
        firstRow = ptx.warp().times(warpRows());
        own = memory.floats(tile.rows(), slice);
        other = new FloatTile(
                ptx,
                memory.reserve(Math.max(FloatTile.bytes(tile.keys(), slice), FloatTile.bytes(valueRows, width))),
                tile.keys(),
                slice);
        values = new FloatTile(ptx, other.address(), valueRows, width);
        weights = memory.floats(summed == 0 ? 0 : tile.rows(), tile.keys());
    }

    /** Whether a kernel can be written for this tile. */
    public static boolean accepts(Tile tile) {
        int warps = tile.threads() / Ptx.WARP;
        return tile.threads() % Ptx.WARP == 0
                && tile.keys() % 8 == 0
                && tile.rows() % (warps * spreadOf(tile).rows()) == 0
                && tile.rows() <= 32 * warps;
    }

    public static Spread spreadOf(Tile tile) {
        return tile.keys() % Ptx.WARP == 0 ? Spread.FOURS : Spread.QUADS;
    }

    /** The rows of the tile that the thread holds. */
    public List<I32> ownRows() {
        return Accumulator.ownRows(ptx, firstRow, warpRows());
    }

    /** The channels that {@link #newSums} hold. */
    public int width() {
        return values.columns();
    }

    public Accumulator newSums() {
        return zeros(width());
    }

    /** {@code a bᵀ}. Where {@code sameA} holds, the call before had the same {@code a}, which is still there if it is a single slice. */
    public Accumulator multiplyTransposed(FloatRows a, Pred sameA, FloatRows b) {
        Accumulator result = zeros(tile.keys());
        Consumer<I32> fillOwn = a.channels() > own.columns()
                ? a.filler(own, tile.threads())
                : depth -> ptx.branch(
                        sameA.not(), () -> a.filler(own, tile.threads()).accept(depth));
        Consumer<I32> fillOther = b.filler(other, tile.threads());
        ptx.loop(0, ptx.constant(a.channels()), own.columns(), depth -> {
            ptx.syncBlock();
            fillOwn.accept(depth);
            fillOther.accept(depth);
            ptx.syncBlock();
            own.addProductWithTransposed(result, firstRow, other);
        });
        return result;
    }

    /** {@code sums += factors b}, for the channels of {@code b} from {@code firstChannel}. */
    public void accumulate(Accumulator sums, Accumulator factors, FloatRows b, I32 firstChannel) {
        ptx.syncBlock();
        weights.store(factors, firstRow);
        ptx.loop(0, ptx.constant(tile.keys()), values.rows(), first -> {
            b.from(first).filler(values, tile.threads()).accept(firstChannel);
            ptx.syncBlock();
            weights.addProduct(sums, firstRow, first, values);
            ptx.syncBlock();
        });
    }

    private int warpRows() {
        return tile.rows() / (tile.threads() / Ptx.WARP);
    }

    private Accumulator zeros(int columns) {
        Accumulator zeros = new Accumulator(ptx, warpRows(), columns);
        zeros.zero();
        return zeros;
    }

    private static int sliceOf(int channels) {
        return Sizes.roundUp(Math.ceilDiv(channels, Math.ceilDiv(channels, WIDEST)), Ptx.WARP);
    }
}
