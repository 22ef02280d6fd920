package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/** Gathers rows into {@link SharedTile}s with {@code cp.async}. Eight threads share a row, 16 bytes each a panel. */
public final class AsyncCopy {
    static final String INSTRUCTION = "cp.async.cg.shared.global.L2::128B";
    private static final int THREADS_A_ROW = 8;

    private final Ptx ptx;
    private final int rowsAtOnce;

    /** Where a row is in global memory. The address must be valid even if the row is not {@code live}: it is zeroed. */
    public record Row(I64 address, Pred live) {}

    public AsyncCopy(Ptx ptx, int threads) {
        this.ptx = ptx;
        this.rowsAtOnce = threads / THREADS_A_ROW;
    }

    /** Starts filling tiles of equal height. {@code locate} gives a row's source for each. */
    public void start(List<SharedTile> tiles, Function<I32, List<Row>> locate) {
        I32 firstRow = ptx.thread().over(THREADS_A_ROW);
        I32 chunk = ptx.thread().modulo(THREADS_A_ROW);
        List<List<Row>> sources = new ArrayList<>();
        for (int row = 0; row < tiles.getFirst().rows(); row += rowsAtOnce) {
            sources.add(locate.apply(firstRow.plus(row)));
        }
        for (int i = 0; i < tiles.size(); i++) {
            I32 target = tiles.get(i).chunk(firstRow, chunk);
            for (int pass = 0; pass < sources.size(); pass++) {
                copyRow(
                        tiles.get(i),
                        target,
                        pass * rowsAtOnce,
                        chunk,
                        sources.get(pass).get(i));
            }
        }
    }

    private void copyRow(SharedTile tile, I32 target, int rowStep, I32 chunk, Row source) {
        int chunks = tile.columns() / 8;
        for (int first = 0; first < chunks; first += THREADS_A_ROW) {
            boolean whole = first + THREADS_A_ROW <= chunks;
            Pred live = whole ? source.live : source.live.and(chunk.lessThan(chunks - first));
            I64 from = source.address.plus(whole ? chunk : chunk.min(chunks - first - 1), SharedTile.CHUNK_BYTES);
            ptx.op(
                    INSTRUCTION,
                    tile.moved(target, rowStep, first),
                    from.at((long) first * SharedTile.CHUNK_BYTES),
                    SharedTile.CHUNK_BYTES,
                    live.select(SharedTile.CHUNK_BYTES, 0));
        }
    }

    /** Closes a group of copies, which may be empty. */
    public void commit() {
        ptx.op("cp.async.commit_group");
    }

    /** Waits until the whole block's copies have landed, but for the latest {@code pending} groups. */
    public void await(int pending) {
        ptx.op("cp.async.wait_group", pending);
        ptx.syncBlock();
    }
}
