package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Gathers rows into {@link SharedTile}s with {@code cp.async}. Eight threads share a row, 16 bytes each a panel. */
public final class AsyncCopy {
    static final String INSTRUCTION = "cp.async.cg.shared.global.L2::128B";
    private static final int THREADS_A_ROW = 8;

    private final Ptx ptx;
    private final int rowsAtOnce;
    private final I32 thread;
    private final List<I64> policy;

    /** Where a row is in global memory. The address must be valid even if the row is not {@code live}: it is zeroed. */
    public record Row(I64 address, Pred live) {}

    public AsyncCopy(Ptx ptx, int threads) {
        this(ptx, ptx.thread(), threads, List.of());
    }

    /** Where {@code evictsFirst} holds, what it copies does not push anything else out of the cache. */
    public AsyncCopy(Ptx ptx, int threads, Pred evictsFirst) {
        this(
                ptx,
                ptx.thread(),
                threads,
                List.of(ptx.i64(
                        "selp.b64",
                        ptx.i64("createpolicy.fractional.L2::evict_first.b64"),
                        ptx.i64("createpolicy.fractional.L2::evict_normal.b64"),
                        evictsFirst)));
    }

    /** For some of a block's threads, among which this one is number {@code thread}. */
    public AsyncCopy(Ptx ptx, I32 thread, int threads) {
        this(ptx, thread, threads, List.of());
    }

    private AsyncCopy(Ptx ptx, I32 thread, int threads, List<I64> policy) {
        this.policy = policy;
        this.ptx = ptx;
        this.thread = thread;
        this.rowsAtOnce = threads / THREADS_A_ROW;
    }

    /** Starts filling tiles of equal height. {@code locate} gives a row's source for each. */
    public void start(List<SharedTile> tiles, Function<I32, List<Row>> locate) {
        List<List<Row>> sources =
                ownRows(tiles.getFirst().rows()).stream().map(locate).toList();
        for (int i = 0; i < tiles.size(); i++) {
            int tile = i;
            start(tiles.get(tile), sources.stream().map(rows -> rows.get(tile)).toList());
        }
    }

    /** The same for one tile, from the sources of {@link #ownRows}. */
    public void start(SharedTile tile, List<Row> sources) {
        I32 target = tile.chunk(thread.over(THREADS_A_ROW), ownChunk());
        for (int pass = 0; pass < sources.size(); pass++) {
            copyRow(tile, target, pass * rowsAtOnce, ownChunk(), sources.get(pass));
        }
    }

    /** The rows of a tile that this thread has a part in. */
    public List<I32> ownRows(int rows) {
        return IntStream.range(0, rows / rowsAtOnce)
                .mapToObj(pass -> thread.over(THREADS_A_ROW).plus(pass * rowsAtOnce))
                .toList();
    }

    /** Which 16 bytes of each panel's row are this thread's. */
    public I32 ownChunk() {
        return thread.modulo(THREADS_A_ROW);
    }

    /** Writes this thread's chunk of a panel in the {@code pass}th of its rows, for data that cannot be copied as it is. */
    public void store(SharedTile tile, int pass, int panel, List<I32> words) {
        ptx.op(
                "st.shared.v4.b32",
                tile.moved(
                        tile.chunk(thread.over(THREADS_A_ROW), ownChunk()), pass * rowsAtOnce, panel * THREADS_A_ROW),
                Ptx.vector(words));
    }

    private void copyRow(SharedTile tile, I32 target, int rowStep, I32 chunk, Row source) {
        int chunks = tile.columns() / 8;
        for (int first = 0; first < chunks; first += THREADS_A_ROW) {
            boolean whole = first + THREADS_A_ROW <= chunks;
            Pred live = whole ? source.live : source.live.and(chunk.lessThan(chunks - first));
            I64 from = source.address.plus(whole ? chunk : chunk.min(chunks - first - 1), SharedTile.CHUNK_BYTES);
            ptx.op(
                    policy.isEmpty() ? INSTRUCTION : INSTRUCTION.replace("global", "global.L2::cache_hint"),
                    Stream.concat(
                                    Stream.of(
                                            tile.moved(target, rowStep, first),
                                            from.at((long) first * SharedTile.CHUNK_BYTES),
                                            SharedTile.CHUNK_BYTES,
                                            live.select(SharedTile.CHUNK_BYTES, 0)),
                                    policy.stream())
                            .toArray());
        }
    }

    /** Closes a group of copies, which may be empty. */
    public void commit() {
        ptx.op("cp.async.commit_group");
    }

    /** Waits until this thread's copies have landed. */
    public void awaitOwn() {
        ptx.op("cp.async.wait_all");
    }

    /** Waits until the whole block's copies have landed, but for the latest {@code pending} groups. */
    public void await(int pending) {
        ptx.op("cp.async.wait_group", pending);
        ptx.syncBlock();
    }
}
