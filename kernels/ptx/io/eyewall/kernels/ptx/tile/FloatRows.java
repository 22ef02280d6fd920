package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Rows in global memory that {@link FloatTile}s are filled from. Rows that are not live, and channels past the last, become zeros.
 *
 * @param vectors their type, if they are plain and aligned, and can be read 16 bytes at a time
 * @param element reads one channel of a row otherwise
 */
public record FloatRows(
        Function<I32, AsyncCopy.Row> locate,
        int channels,
        @Nullable DType vectors,
        BiFunction<I64, I32, F32> element) {
    /** The rows that a warp, or the pieces that a thread, loads before it stores any, to have that many in flight. */
    private static final int IN_FLIGHT = 4;

    /** The channels that a thread takes at once. */
    private static final int PIECE = 2 * FloatTile.VECTOR;

    public static FloatRows plain(Function<I32, AsyncCopy.Row> locate, int channels, DType dtype, boolean vectorised) {
        return new FloatRows(
                locate,
                channels,
                vectorised ? dtype : null,
                (row, channel) -> row.plus(channel, dtype.bytes()).load(dtype, 0));
    }

    FloatRows from(I32 firstRow) {
        return new FloatRows(row -> locate.apply(firstRow.plus(row)), channels, vectors, element);
    }

    /** Gives what fills {@code tile} with the slice from a channel. Rows are located now, once for all slices, where they are few. */
    Consumer<I32> filler(FloatTile tile, int threads) {
        DType dtype = vectors;
        if (dtype == null) {
            return firstChannel -> fillByElements(tile, threads, firstChannel);
        }
        Ptx ptx = tile.ptx();
        int pieces = tile.rows() * tile.columns() / PIECE;
        if (pieces > IN_FLIGHT * threads) {
            return firstChannel -> ptx.loop(
                    0,
                    ptx.constant(pieces),
                    IN_FLIGHT * threads,
                    first -> copy(tile, pieces(tile, threads, first, IN_FLIGHT), dtype, firstChannel));
        }
        List<Piece> own = pieces(tile, threads, ptx.constant(0), Math.ceilDiv(pieces, threads));
        return firstChannel -> copy(tile, own, dtype, firstChannel);
    }

    private record Piece(AsyncCopy.Row source, I32 row, I32 column, Pred exists) {}

    private List<Piece> pieces(FloatTile tile, int threads, I32 first, int count) {
        Ptx ptx = tile.ptx();
        int inRow = tile.columns() / PIECE;
        boolean even = tile.rows() * inRow % (count * threads) == 0;
        return IntStream.range(0, count)
                .mapToObj(i -> {
                    I32 index = first.plus(ptx.thread()).plus(i * threads);
                    I32 row = index.over(inRow);
                    return new Piece(
                            locate.apply(row),
                            row,
                            index.modulo(inRow).times(PIECE),
                            even ? ptx.constant(true) : row.lessThan(tile.rows()));
                })
                .toList();
    }

    private void copy(FloatTile tile, List<Piece> pieces, DType dtype, I32 firstChannel) {
        List<List<F32>> loaded = pieces.stream()
                .map(piece -> {
                    I32 channel = firstChannel.plus(piece.column);
                    I64 from = piece.source.address().plus(channel, dtype.bytes());
                    List<F32> values = new ArrayList<>();
                    while (values.size() < PIECE) {
                        values.addAll(from.loadVector(
                                piece.source.live().and(channel.lessThan(channels - values.size())),
                                dtype,
                                (long) values.size() * dtype.bytes()));
                    }
                    return values;
                })
                .toList();
        for (int i = 0; i < pieces.size(); i++) {
            List<F32> values = loaded.get(i);
            I32 target = tile.at(pieces.get(i).row, pieces.get(i).column);
            tile.ptx().when(pieces.get(i).exists, () -> {
                tile.store(target.at(0), values.subList(0, FloatTile.VECTOR));
                tile.store(target.at(tile.offset(0, FloatTile.VECTOR)), values.subList(FloatTile.VECTOR, PIECE));
            });
        }
    }

    private void fillByElements(FloatTile tile, int threads, I32 firstChannel) {
        Ptx ptx = tile.ptx();
        ptx.loop(
                ptx.warp().times(IN_FLIGHT),
                ptx.constant(tile.rows()),
                ptx.constant(threads / Ptx.WARP * IN_FLIGHT),
                first -> {
                    List<F32> values = new ArrayList<>();
                    for (int row = 0; row < IN_FLIGHT; row++) {
                        AsyncCopy.Row source = locate.apply(first.plus(row));
                        for (int column = 0; column < tile.columns(); column += Ptx.WARP) {
                            I32 channel = firstChannel.plus(ptx.lane()).plus(column);
                            F32 value = element.apply(source.address(), channel.min(channels - 1));
                            values.add(source.live()
                                    .and(channel.lessThan(channels))
                                    .not()
                                    .select(0, value));
                        }
                    }
                    I32 target = tile.at(first, ptx.lane());
                    Iterator<F32> next = values.iterator();
                    for (int row = 0; row < IN_FLIGHT; row++) {
                        for (int column = 0; column < tile.columns(); column += Ptx.WARP) {
                            ptx.op("st.shared.f32", target.at(tile.offset(row, column)), next.next());
                        }
                    }
                });
    }
}
