package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;

/** A 16-bit tile in shared memory with no swizzle, so that it needs no whole panels: every row's first chunk, then every row's second. */
public record ChunkedTile(I32 address, int rows, int columns) {

    /** From one chunk of a row to its next. */
    int chunkStride() {
        return rows * SharedTile.CHUNK_BYTES;
    }

    /** Starts copying one row with {@code cp.async}. */
    public void start(Ptx ptx, I32 row, AsyncCopy.Row source, int firstColumn) {
        I32 target = address.plus(row.times(SharedTile.CHUNK_BYTES));
        for (long chunk = 0; chunk < columns / 8; chunk++) {
            ptx.op(
                    AsyncCopy.INSTRUCTION,
                    target.at(chunk * chunkStride()),
                    source.address().at((firstColumn + 8 * chunk) * Short.BYTES),
                    SharedTile.CHUNK_BYTES,
                    source.live().select(SharedTile.CHUNK_BYTES, 0));
        }
    }
}
