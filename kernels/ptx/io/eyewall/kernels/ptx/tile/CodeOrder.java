package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Minifloats;
import io.eyewall.kernels.ptx.emit.Ptx;

/**
 * The order of a quantised row's channels in GPU memory. Each 16 bytes are shuffled so that the codes which {@code
 * ldmatrix} hands a thread, transposed or not, are the channels that a matrix instruction wants from it.
 */
public final class CodeOrder {
    /** How a NaN group scale is stored. With the sign set, a shift turns it into a 16-bit NaN. */
    public static final int NAN_SCALE = 0xFF;

    private CodeOrder() {}

    /** The channels in 16 bytes. */
    public static int chunk(Coding coding) {
        return coding == Coding.FP4 ? 32 : 16;
    }

    public static int channelAt(Coding coding, int position) {
        int ways = chunk(coding) / 8;
        int inChunk = position % chunk(coding);
        return position - inChunk + inChunk % ways * 8 + inChunk / ways;
    }

    /** One channel of the row at {@code codes}, with its scale but without the layer's. */
    public static F32 load(Ptx ptx, Codes layout, I64 codes, I32 channel) {
        Coding coding = layout.coding();
        I32 inChunk = channel.modulo(chunk(coding));
        I32 position = channel.minus(inChunk)
                .plus(inChunk.modulo(8).times(chunk(coding) / 8))
                .plus(inChunk.over(8));
        if (coding != Coding.FP4) {
            return codes.plus(position, 1).load(DType.E4M3, 0).times(codes.load(DType.F32, layout.scalesAt()));
        }
        I32 pair = ptx.i32("ld.global.u8", codes.plus(position.over(2), 1).at(0));
        return Minifloats.decode(position.and(1).is(0).select(pair, pair.shiftRight(4)), Minifloat.E2M1)
                .times(codes.plus(channel.over(Coding.GROUP), 1).load(DType.E4M3, layout.scalesAt()));
    }

    /**
     * Where a key is among the 16 of a chunk of transposed values. A thread's weights are for keys {@code 2t, 2t + 1, 2t
     * + 8, 2t + 9}, and an FP8 product takes them as if they were {@code 4t} to {@code 4t + 3}.
     */
    public static I32 keyPosition(I32 key) {
        return key.and(6).times(2).plus(key.and(8).shiftRight(2)).plus(key.and(1));
    }
}
