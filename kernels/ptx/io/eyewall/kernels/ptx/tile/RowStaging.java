package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;

/**
 * Room in shared memory from which the copy engine writes a warp's 16 rows, while the warp goes on to other work. Rows are padded,
 * which keeps them in different banks.
 */
public record RowStaging(Ptx ptx, I32 address, int columns) {
    public static int bytes(int rows, int columns) {
        return rows * (columns * Short.BYTES + SharedTile.CHUNK_BYTES);
    }

    /** Lane {@code i} gives the target of row {@code i % 16}, which gets the first {@code channels} columns. */
    public void write(Operand rows, AsyncCopy.Row target, int channels) {
        I32 own = address.plus(ptx.lane().and(15).times(bytes(1, columns)));
        BulkStores.awaitReads(ptx);
        rows.store(step -> own.plus(ptx.lane().shiftRight(4).times(SharedTile.CHUNK_BYTES))
                .at(2L * step * SharedTile.CHUNK_BYTES));
        BulkStores.copy(ptx, target.live().and(ptx.lane().lessThan(16)), target.address(), own, channels * Short.BYTES);
    }
}
