package io.eyewall.kernels.ptx.tile;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Records;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Quantised keys and values in shared memory, as their {@link Records} lie in a page. */
public record RecordTile(Ptx ptx, I32 address, int rows, Records records) {
    private static final int CHUNK = SharedTile.CHUNK_BYTES;

    /** Beyond this, a warp loops over its pieces. */
    private static final int UNROLLED_PIECES = 4;

    /** Consecutive records in global memory, of which the first {@code live} are copied and the rest become zeros. */
    public record Piece(I64 address, I32 live) {}

    public int bytes() {
        return rows * records.bytes();
    }

    public RecordTile stage(I32 index) {
        return new RecordTile(ptx, address.plus(index.times(bytes())), rows, records);
    }

    /** Starts filling it with {@code cp.async}. Each {@code together} rows lie in one page, where {@code locate} finds them. */
    public void start(int warps, int together, Function<I32, Piece> locate) {
        int own = rows / warps;
        int piece = Sizes.gcd(together, own);
        int chunks = piece * records.bytes() / CHUNK;
        I32 firstRow = warps == 1 ? ptx.constant(0) : ptx.warp().times(own);
        BiConsumer<I32, Piece> copy = (row, source) -> {
            I32 target =
                    address.plus(row.times(records.bytes())).plus(ptx.lane().times(CHUNK));
            I64 from = source.address.plus(ptx.lane(), CHUNK);
            I32 live = source.live.min(piece).times(records.bytes() / CHUNK).minus(ptx.lane());
            for (int first = 0; first < chunks; first += ptx.spread().lanes()) {
                ptx.lane()
                        .lessThan(chunks - first)
                        .guard(
                                AsyncCopy.INSTRUCTION,
                                target.at((long) first * CHUNK),
                                from.at((long) first * CHUNK),
                                CHUNK,
                                live.greaterThan(first).select(CHUNK, 0));
            }
        };
        if (own / piece > UNROLLED_PIECES) {
            ptx.loop(firstRow, firstRow.plus(own), ptx.constant(piece), row -> copy.accept(row, locate.apply(row)));
            return;
        }
        List<I32> starts = IntStream.range(0, own / piece)
                .mapToObj(i -> firstRow.plus(i * piece))
                .toList();
        List<Piece> pieces =
                starts.stream().map(locate).toList(); // every page look-up is in flight before the first copy
        IntStream.range(0, starts.size()).forEach(i -> copy.accept(starts.get(i), pieces.get(i)));
    }

    /** The 16 bytes from {@code offset} of every row, as one register for each 8 rows. */
    List<I32> matrices(int offset, boolean transposed) {
        int atOnce = rows % 32 == 0 ? 32 : 16;
        I32 own = address.plus(ptx.lane().and(atOnce - 1).times(records.bytes()));
        List<I32> all = new ArrayList<>();
        for (int row = 0; row < rows; row += atOnce) {
            all.addAll(Warp.load(ptx, atOnce / 8, transposed, own.at((long) row * records.bytes() + offset)));
        }
        return all;
    }

    /** A word of scales, from {@code offset} in row {@code ownRow + row}. */
    public I32 scales(I32 ownRow, int row, int offset) {
        return ptx.i32(
                "ld.shared.b32", address.plus(ownRow.times(records.bytes())).at((long) row * records.bytes() + offset));
    }

    /** With FP8, the scales of the key and the value in row {@code ownRow + row}. */
    public Scales fp8Scales(I32 ownRow, int row) {
        return Scales.load(
                ptx,
                address.plus(ownRow.times(records.bytes())).at((long) row * records.bytes() + records.keyScalesAt()));
    }
}
