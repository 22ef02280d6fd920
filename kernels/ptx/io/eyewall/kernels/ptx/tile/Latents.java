package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.FlashMla;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Minifloats;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Decodes quantised latents in global memory. Their codes are in the order of their channels. A layer's scale is left to the caller. */
public final class Latents {
    private static final int CHUNK = 8;

    private Latents() {}

    /** One channel of the row at {@code row}. */
    public static F32 load(Ptx ptx, Codes layout, I64 row, I32 channel) {
        return switch (layout.coding()) {
            case FP4 -> {
                I32 pair = ptx.i32("ld.global.u8", row.plus(channel.over(2), 1).at(0));
                yield Minifloats.unpackE2m1(channel.and(1).is(0).select(pair, pair.shiftRight(4)), 0)
                        .times(row.plus(channel.over(Coding.GROUP), 1).load(DType.E4M3, layout.scalesAt()));
            }
            case FLASH_MLA -> {
                I32 coded = channel.min(Sizes.LATENT_VALUES - 1);
                F32 scale = row.plus(coded.over(FlashMla.GROUP), Float.BYTES).load(DType.F32, FlashMla.SCALES_AT);
                F32 rotary = row.plus(channel.plus(-Sizes.LATENT_VALUES).max(0), Short.BYTES)
                        .load(DType.BF16, FlashMla.ROTARY_AT);
                yield channel.is(coded)
                        .select(row.plus(coded, 1).load(DType.E4M3, 0).times(scale), rotary);
            }
            default -> row.plus(channel, 1).load(DType.E4M3, 0).times(row.load(DType.F32, layout.scalesAt()));
        };
    }

    /** The eight channels of one chunk of a {@link SharedTile}'s panel, each times {@code unit}. */
    public static List<F32> loadChunk(
            Ptx ptx, Codes layout, I64 row, int panel, I32 chunk, F32 unit, boolean hasConversion) {
        int first = panel * SharedTile.PANEL_COLUMNS;
        if (layout.coding() == Coding.FP4) {
            I32 codes = row.plus(chunk, CHUNK / 2).loadInt(first / 2);
            F32 scale = row.plus(chunk.over(2), 1)
                    .load(DType.E4M3, (long) layout.scalesAt() + first / Coding.GROUP)
                    .times(unit);
            return IntStream.range(0, CHUNK)
                    .mapToObj(i -> Minifloats.unpackE2m1(codes, i).times(scale))
                    .toList();
        }
        boolean records = layout.coding() == Coding.FLASH_MLA;
        if (records && first == Sizes.LATENT_VALUES) {
            return row.plus(chunk, CHUNK * Short.BYTES).loadVector(ptx.constant(true), DType.BF16, FlashMla.ROTARY_AT);
        }
        F32 scale = row.loadInt(
                        records ? FlashMla.SCALES_AT + (long) first / FlashMla.GROUP * Float.BYTES : layout.scalesAt())
                .asFloat();
        return Stream.of(0, Integer.BYTES)
                .map(offset -> row.plus(chunk, CHUNK).loadInt((long) first + offset))
                .flatMap(codes -> hasConversion
                        ? Minifloats.unpackE4m3(codes).stream()
                        : IntStream.range(0, Integer.BYTES).mapToObj(i -> codes.unpack(DType.E4M3, i)))
                .map(value -> value.times(scale))
                .toList();
    }
}
