package io.eyewall.internal.tornado;

import io.eyewall.DType;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.kernels.tornado.DecodeTask;
import io.eyewall.kernels.tornado.PrefillTask;
import io.eyewall.kernels.tornado.Stored;

/** What TornadoVM compiles into the kernels as constants. Lengths and head counts are not among them. */
record Shape(DType dtype, Coding coding, int quads, int valueQuads, Tile prefill, Tile decode) {
    static Shape of(Heads heads, Profile profile, Accelerator accelerator) {
        Shape shape = new Shape(
                heads.dtype(),
                heads.coding(),
                Math.ceilDiv(heads.dim(), 4),
                Math.ceilDiv(heads.valueDim(), 4),
                profile.tile("tornado.prefill", heads.widest()),
                profile.tile("tornado.decode", heads.widest()));
        String rule = "has a tile that its kernel or " + accelerator.name + " cannot run: see docs/profiles.md";
        profile.check(
                PrefillTask.accepts(shape.prefill, shape.valueQuads)
                        && accelerator.fits(
                                profile, shape.prefill, PrefillTask.localBytes(shape.prefill, shape.valueQuads)),
                "tornado.prefill",
                rule);
        profile.check(
                DecodeTask.accepts(shape.decode)
                        && accelerator.fits(
                                profile, shape.decode, DecodeTask.localBytes(shape.decode, shape.valueQuads)),
                "tornado.decode",
                rule);
        return shape;
    }

    /** Of out, and of whatever is not quantised. */
    int format() {
        return Formats.of(dtype);
    }

    int queryFormat() {
        return coding.isFp8Attention() ? keyFormat() : format();
    }

    int keyFormat() {
        return Formats.of(dtype, coding);
    }

    /** The 64-bit words in this many rows. */
    long queryWords(long rows) {
        return rows * Stored.rowWords(quads, queryFormat());
    }

    long keyWords(long rows) {
        return rows * Stored.rowWords(quads, keyFormat());
    }

    long valueWords(long rows) {
        return rows * Stored.rowWords(valueQuads, keyFormat());
    }

    long outWords(long rows) {
        return rows * Stored.rowWords(valueQuads, format());
    }
}
