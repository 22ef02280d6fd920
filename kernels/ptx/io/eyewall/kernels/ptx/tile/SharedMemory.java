package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;

/** Lays out a block's shared memory, one part after another. Swizzled tiles must come first, as they need 1,024-byte alignment. */
public final class SharedMemory {
    private final Ptx ptx;
    private int bytes;

    public SharedMemory(Ptx ptx) {
        this.ptx = ptx;
    }

    /** So far. */
    public int bytes() {
        return bytes;
    }

    public I32 reserve(int size) {
        bytes += size;
        return ptx.shared().plus(bytes - size);
    }

    /** The first of {@code stages} like tiles. */
    public SharedTile tiles(int stages, int rows, int columns) {
        return new SharedTile(reserve(stages * SharedTile.bytes(rows, columns)), rows, columns);
    }

    public TilePair pairs(int stages, int rows, int dim, int valueDim) {
        return TilePair.at(
                reserve(stages * (SharedTile.bytes(rows, dim) + SharedTile.bytes(rows, valueDim))),
                rows,
                dim,
                valueDim);
    }

    public FloatTile floats(int rows, int columns) {
        return new FloatTile(ptx, reserve(FloatTile.bytes(rows, columns)), rows, columns);
    }

    public Ring ring(int stages) {
        return new Ring(ptx, reserve(Ring.bytes(stages)), stages);
    }
}
