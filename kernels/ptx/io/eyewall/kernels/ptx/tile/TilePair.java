package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.I32;
import java.util.List;

/** The same tokens of two tensors, one after the other: of q or k, and of dout or v. */
public record TilePair(SharedTile keyed, SharedTile valued) {
    public static TilePair at(I32 address, int rows, int dim, int valueDim) {
        return new TilePair(
                new SharedTile(address, rows, dim),
                new SharedTile(address.plus(SharedTile.bytes(rows, dim)), rows, valueDim));
    }

    public int bytes() {
        return keyed.bytes() + valued.bytes();
    }

    /** One of several like pairs that follow this one. */
    public TilePair stage(I32 index) {
        return at(keyed.address().plus(index.times(bytes())), keyed.rows(), keyed.columns(), valued.columns());
    }

    public List<SharedTile> both() {
        return List.of(keyed, valued);
    }
}
