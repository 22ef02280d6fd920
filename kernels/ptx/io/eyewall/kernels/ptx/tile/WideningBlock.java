package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.MatrixUnit;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** For units whose lanes cannot widen their own operands: the block of threads first widens the codes into shared memory, which is exact. */
public final class WideningBlock implements CodeProducts {
    private final Ptx ptx;
    private final Widening widening;
    private final WarpProducts warp;
    private final int threads;
    private final Room room;

    /** Keys and values take turns in {@code block}. {@code queries} has no rows but in FP8 attention. */
    public record Room(SharedTile queries, SharedTile block, UnaryOperator<SharedTile> ownValues) {}

    public WideningBlock(Widening widening, MatrixUnit unit, int threads, Room room) {
        this.ptx = widening.ptx();
        this.widening = widening;
        this.warp = WarpProducts.on(unit, ptx, widening.dtype());
        this.threads = threads;
        this.room = room;
    }

    /** Once for an item of FP8 attention, after its codes have landed. */
    public void widenQueries(SharedTile codes) {
        widen(
                room.queries,
                (row, chunk) ->
                        codes.chunk(row, chunk.modulo(8)).plus(chunk.over(8).times(codes.panelBytes())),
                null);
    }

    @Override
    public void multiplyKeys(Accumulator result, SharedTile a, I32 firstRow, RecordTile b) {
        warp.multiplyTransposed(
                result,
                widening.coding().isFp8Attention() ? room.queries : a,
                firstRow,
                widen(b, 0, b.records().keyScalesAt(), b.records().dim()));
    }

    @Override
    public void accumulate(Accumulator result, Operand a, RecordTile b) {
        ptx.syncBlock();
        warp.accumulate(
                result,
                a,
                room.ownValues.apply(widen(
                        b,
                        b.records().valuesAt(),
                        b.records().valueScalesAt(),
                        b.records().valueDim())));
    }

    @Override
    public float shortfall() {
        return widening.shortfall();
    }

    private SharedTile widen(RecordTile from, int codesAt, int scalesAt, int channels) {
        SharedTile target = new SharedTile(room.block.address(), from.rows(), channels);
        Function<I32, I32> record =
                row -> from.address().plus(row.times(from.records().bytes()));
        widen(
                target,
                (row, chunk) -> record.apply(row)
                        .plus(chunk.times(SharedTile.CHUNK_BYTES))
                        .plus(codesAt),
                widening.coding().hasNarrowScales()
                        ? (row, chunk) -> ptx.i32(
                                "ld.shared.u16",
                                record.apply(row).plus(chunk.times(2)).at(scalesAt))
                        : null);
        return target;
    }

    /** A thread takes 16 bytes of codes. With narrow scales those are two groups, whose {@code scales} are in the low bytes of a word. */
    private void widen(SharedTile target, BinaryOperator<I32> codes, @Nullable BinaryOperator<I32> scales) {
        int chunks = widening.coding().codeBytes(target.columns()) / SharedTile.CHUNK_BYTES;
        I32 index = ptx.thread();
        ptx.repeatInLanes(() -> index.lessThan(target.rows() * chunks), () -> {
            I32 row = index.modulo(target.rows());
            I32 chunk = index.over(target.rows());
            List<I32> words = Stream.generate(ptx::newI32).limit(4).toList();
            ptx.op(
                    "ld.shared.v4.b32",
                    Ptx.vector(words),
                    codes.apply(row, chunk).at(0));
            I32 both = scales == null ? null : scales.apply(row, chunk);
            for (int part : IntStream.range(0, widening.pairs()).toArray()) {
                I32 scale = both == null ? null : widening.scalePair(both, both, part / 2, part / 2);
                I32 place = chunk.times(widening.pairs()).plus(part);
                ptx.op(
                        "st.shared.v4.b32",
                        target.chunk(row, place.modulo(8))
                                .plus(place.over(8).times(target.panelBytes()))
                                .at(0),
                        Ptx.vector(words.stream()
                                .map(word -> widening.pair(word, part))
                                .map(pair -> scale == null ? pair : widening.scaled(pair, scale))
                                .toList()));
            }
            index.set(index.plus(threads));
        });
        ptx.syncBlock();
    }
}
