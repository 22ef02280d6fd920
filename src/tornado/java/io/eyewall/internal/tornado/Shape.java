package io.eyewall.internal.tornado;

import io.eyewall.DType;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.kernels.tornado.DecodeTask;
import io.eyewall.kernels.tornado.Floats;
import io.eyewall.kernels.tornado.PrefillTask;

/** What TornadoVM compiles into the kernels as constants. Lengths and head counts are not among them. */
record Shape(DType dtype, int quads, int valueQuads, Tile prefill, Tile decode) {
    static Shape of(Heads heads, Profile profile, Accelerator accelerator) {
        Shape shape = new Shape(
                heads.dtype(),
                Math.ceilDiv(heads.dim(), 4),
                Math.ceilDiv(heads.valueDim(), 4),
                profile.tile("tornado.prefill", heads.widest()),
                profile.tile("tornado.decode", heads.widest()));
        String rule = "has a tile that its kernel or " + accelerator.name + " cannot run: see docs/profiles.md";
        profile.check(
                PrefillTask.accepts(shape.prefill, shape.valueQuads)
                        && accelerator.fits(shape.prefill, PrefillTask.localBytes(shape.prefill, shape.valueQuads)),
                "tornado.prefill",
                rule);
        profile.check(
                DecodeTask.accepts(shape.decode)
                        && accelerator.fits(shape.decode, DecodeTask.localBytes(shape.decode, shape.valueQuads)),
                "tornado.decode",
                rule);
        return shape;
    }

    int format() {
        return dtype == DType.F32 ? Floats.F32 : dtype == DType.F16 ? Floats.F16 : Floats.BF16;
    }

    /** The 64-bit words in this many rows of q or k. */
    long keyWords(long rows) {
        return rows * quads * dtype.bytes() / 2;
    }

    long valueWords(long rows) {
        return rows * valueQuads * dtype.bytes() / 2;
    }
}
