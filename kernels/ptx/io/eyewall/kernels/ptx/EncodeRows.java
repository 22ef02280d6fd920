package io.eyewall.kernels.ptx;

import static java.util.Objects.requireNonNull;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Minifloat;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Route;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.Arguments.FloatField;
import io.eyewall.kernels.ptx.emit.Arguments.IntField;
import io.eyewall.kernels.ptx.emit.Arguments.LongField;
import io.eyewall.kernels.ptx.emit.Arguments.RowsField;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Minifloats;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.CodeOrder;
import io.eyewall.kernels.ptx.tile.SharedTile;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Quantises rows as {@link Moves} say. A block of threads takes one head of {@link Coding#BLOCK} moves, and a thread
 * one row, so the Hadamard rotation never leaves its registers.
 */
public final class EncodeRows {
    public static final Arguments LAYOUT = new Arguments();
    public static final RowsField FROM = LAYOUT.newRows();
    public static final RowsField TO = LAYOUT.newRows();

    /** The caller's own, with E4M3 rows. */
    public static final RowsField SCALES = LAYOUT.newRows();

    public static final RowsField CENTRES = LAYOUT.newRows();
    public static final LongField TABLE = LAYOUT.newAddress();
    public static final IntField HEADS = LAYOUT.newInt();

    /** One over the rows' unit. */
    public static final FloatField FACTOR = LAYOUT.newFloat();

    private static final int WARPS = Coding.BLOCK / Ptx.WARP;
    private static final int LINE = SharedTile.ROW_BYTES;

    private final Ptx ptx = new Ptx();
    private final Form form;
    private final Coding coding;
    private final int channels;

    /** The channels in registers at once. Wider rows are read twice: to be measured, and to be stored. */
    private final int slice;

    private final I32 head;
    private final I64 move;
    private final Pred writes;
    private final boolean hasConversion;

    /** OpenCL's compilers would otherwise load all slices at once, and spill. */
    private final boolean fencesSlices;

    /** Everything that the code depends on. {@code transposed} is for the values of {@link Coding#FP8_TILES}. */
    public record Form(DType source, int dim, boolean vectorised, Codes codes, boolean transposed, boolean centred) {
        public static Form of(Route pair, boolean values) {
            Codes codes = requireNonNull(pair.to().codes()).withUnit(1);
            Rows from = pair.from();
            return new Form(
                    from.dtype(),
                    from.dim(),
                    from.isVectorised(),
                    codes,
                    values && codes.coding() == Coding.FP8_TILES,
                    pair.centres() != null);
        }
    }

    private EncodeRows(Form form, Target target) {
        this.hasConversion = target.hasWarpgroups();
        this.fencesSlices = target.isOpenCl();
        this.form = form;
        this.coding = form.codes.coding();
        this.channels = Sizes.roundUp(form.dim, Coding.CHANNELS);
        this.slice = Math.max(form.codes.hadamard(), 64);
        I64 table = TABLE.get(ptx);
        I32 count = table.loadInt((long) Moves.COUNT * Integer.BYTES);
        I32 index = ptx.block().over(HEADS.get(ptx)).times(Coding.BLOCK).plus(ptx.thread());
        head = ptx.block().modulo(HEADS.get(ptx));
        move = table.plus(
                table.loadInt((long) Moves.FIRST_MOVE * Integer.BYTES)
                        .plus(index.min(count.plus(-1)).times(Moves.MOVE_WORDS)),
                Integer.BYTES);
        writes = index.lessThan(count).and(field(Moves.TO_OUTER).greaterThan(Moves.NOWHERE));
    }

    public static Source emit(Form form, Target target) {
        EncodeRows kernel = new EncodeRows(form, target);
        if (kernel.coding.hasNarrowScales()) {
            kernel.encodeInGroups();
        } else {
            kernel.encodeWithOneScale();
        }
        // A third block hides the others' loads, where its share of the registers is enough.
        boolean lean = kernel.slice <= 64 || (kernel.hasConversion && kernel.channels == kernel.slice);
        return kernel.ptx.finish(target, LAYOUT, Coding.BLOCK, lean ? 3 : 1, WARPS * Float.BYTES);
    }

    private void encodeWithOneScale() {
        List<F32> firstSlice = load(0);
        F32 inRow = largestInRow(firstSlice);
        F32 largest = coding.isFp8Attention() ? acrossBlock(inRow) : inRow;
        F32 scale;
        UnaryOperator<F32> quotient;
        if (form.source == DType.E4M3) {
            F32 given = SCALES.at(
                            ptx, field(Moves.SEQUENCE), field(Moves.POSITION).over(Coding.BLOCK), head)
                    .load(DType.F32, 0);
            F32 positive = given.abs().maxOrNan(ptx.constant(Coding.LEAST_SCALE));
            F32 factor = ptx.f32("div.rn.f32", given, positive);
            scale = largest.plus(positive).fma(ptx.constant(0f), positive);
            quotient = x -> x.times(factor);
        } else {
            F32 least = largest.times(1f / 448).maxOrNan(ptx.constant(Coding.LEAST_SCALE));
            scale = least.plus(least.times(32)).minus(least.times(32)); // as Coding.fp8Scale
            quotient = dividingBy(scale);
        }
        ptx.when(writes, () -> {
            boolean tiled = coding == Coding.FP8_TILES;
            I64 target = target(tiled ? ptx.constant(0) : field(Moves.TO_ROW));
            target.store(ptx.constant(!tiled).or(ptx.thread().is(0)), DType.F32, form.codes.scalesAt(), scale);
            slices().forEach(first -> {
                List<F32> values = channels > slice ? load(first) : firstSlice;
                IntFunction<F32> scaled = c -> quotient.apply(values.get(c - first));
                for (int c = first; c < first + values.size(); c += SharedTile.CHUNK_BYTES) {
                    if (form.transposed) {
                        storeColumns(target, c, scaled);
                    } else {
                        storeChunk(
                                tiled ? swizzled(target, c) : target,
                                tiled ? c / LINE * Coding.BLOCK * LINE : c,
                                c,
                                scaled);
                    }
                }
            });
        });
    }

    /** Unrotated whole slices are alike, so they take a loop: unrolled, their loads crowd the registers. */
    private F32 largestInRow(List<F32> firstSlice) {
        F32 inRow = largest(firstSlice);
        int alike = form.codes.hadamard() > 1 ? slice : Math.max(slice, form.dim / slice * slice);
        if (alike > slice) {
            ptx.loop(
                    slice, ptx.constant(alike), slice, skipped -> inRow.set(inRow.maxOrNan(largest(load(0, skipped)))));
        }
        for (int first = alike; first < channels; first += slice) {
            if (fencesSlices) {
                ptx.syncBlock();
            }
            inRow.set(inRow.maxOrNan(largest(load(first))));
        }
        return inRow;
    }

    /** Whole slices take a loop: unrolled, a latent's take seconds to compile. */
    private void encodeInGroups() {
        int whole = form.dim / slice * slice;
        if (whole > 0) {
            ptx.loop(0, ptx.constant(whole), slice, skipped -> storeInGroups(skipped, load(0, skipped)));
        }
        if (whole < channels) {
            storeInGroups(ptx.constant(whole), load(whole));
        }
    }

    private void storeInGroups(I32 first, List<F32> values) {
        I64 row = target(field(Moves.TO_ROW));
        I64 codes = row.plus(first.over(coding.codesInByte()), 1);
        I64 scales = row.plus(first.over(Coding.GROUP), 1);
        List<F32> scaled = new ArrayList<>();
        for (int c = 0; c < values.size(); c += Coding.GROUP) {
            List<F32> group = values.subList(c, c + Coding.GROUP);
            F32 largest = largest(group);
            F32 wanted = dividingBy(ptx.constant(coding.element().largest())).apply(largest); // NaN for an infinity
            I32 fine = Minifloats.encode(wanted, Minifloat.E4M3).max(1);
            I32 coarse = Minifloats.encode(largest.times(1 / Coding.LOWER_TOP), Minifloat.E4M3)
                    .max(1);
            I32 code = distance(group, coarse).lessThan(distance(group, fine)).select(coarse, fine);
            writes.guard(
                    "st.global.u8",
                    scales.at((long) form.codes.scalesAt() + c / Coding.GROUP),
                    wanted.isNan().select(ptx.constant(CodeOrder.NAN_SCALE), code));
            UnaryOperator<F32> quotient = dividingBy(Minifloats.decode(code, Minifloat.E4M3));
            group.forEach(x -> scaled.add(quotient.apply(x)));
            if (scaled.size() % Coding.CHANNELS == 0) {
                int chunk = scaled.size() - Coding.CHANNELS;
                storeChunk(codes, chunk / coding.codesInByte(), chunk, scaled::get);
            }
        }
    }

    /** The sum of a group's distances from the values that it can take with this scale. */
    private F32 distance(List<F32> group, I32 scaleCode) {
        F32 scale = Minifloats.decode(scaleCode, Minifloat.E4M3);
        UnaryOperator<F32> quotient = dividingBy(scale);
        F32 top = ptx.constant(coding.element().largest());
        return group.stream()
                .map(F32::abs)
                .map(x -> Minifloats.round(quotient.apply(x).min(top), coding.element())
                        .fma(scale.negate(), x)
                        .abs())
                .reduce(F32::plus)
                .orElseThrow();
    }

    /** A slice of the row, centred, multiplied and rotated. */
    private List<F32> load(int first) {
        return load(first, ptx.constant(0));
    }

    private List<F32> load(int first, I32 skipped) {
        Pred reads = field(Moves.FROM_OUTER).greaterThan(Moves.NOWHERE);
        I64 row = FROM.at(ptx, field(Moves.FROM_OUTER).max(0), field(Moves.FROM_ROW), head)
                .plus(skipped, form.source.bytes());
        int hadamard = form.codes.hadamard();
        int end = Math.min(form.dim, first + slice);
        List<F32> values = new ArrayList<>();
        while (first + values.size() < end) {
            long offset = (long) (first + values.size()) * form.source.bytes();
            values.addAll(
                    form.vectorised
                            ? row.loadVector(reads, form.source, offset)
                            : List.of(reads.not().select(0, row.load(form.source, offset))));
        }
        if (form.centred) {
            subtractCentre(values, skipped.plus(first), reads);
        }
        for (int c = 0; c < values.size(); c++) {
            F32 x = coding.hasNarrowScales() ? values.get(c).times(FACTOR.get(ptx)) : values.get(c);
            values.set(c, hadamard > 1 && Coding.sign(first + c) < 0 ? x.negate() : x);
        }
        for (int span = 1; span < hadamard; span *= 2) {
            for (int c = 0; c < values.size(); c++) {
                if ((c & span) == 0) {
                    F32 x = values.get(c);
                    values.set(c, x.plus(values.get(c + span)));
                    values.set(c + span, x.minus(values.get(c + span)));
                }
            }
        }
        values.addAll(Collections.nCopies(Math.min(channels, first + slice) - end, ptx.constant(0f)));
        return values;
    }

    private void subtractCentre(List<F32> values, I32 first, Pred reads) {
        I64 centre =
                CENTRES.at(ptx, field(Moves.SEQUENCE), ptx.constant(0), head).plus(first, Float.BYTES);
        for (int quad = 0; quad < values.size(); quad += 4) {
            List<F32> four = centre.loadVector(reads, DType.F32, (long) quad * Float.BYTES);
            for (int c = quad; c < Math.min(quad + 4, values.size()); c++) {
                values.set(c, values.get(c).minus(four.get(c - quad)));
            }
        }
    }

    /** One Newton step on the product with the reciprocal gives the rounded quotient. */
    private UnaryOperator<F32> dividingBy(F32 divisor) {
        F32 reciprocal = ptx.f32("rcp.rn.f32", divisor);
        return x -> {
            F32 estimate = x.times(reciprocal);
            return estimate.negate().fma(divisor, x).fma(reciprocal, estimate);
        };
    }

    private static F32 largest(List<F32> values) {
        return values.stream().map(F32::abs).reduce(F32::maxOrNan).orElseThrow();
    }

    private F32 acrossBlock(F32 own) {
        F32 inWarp = own;
        for (int lanes = 1; lanes < Ptx.WARP; lanes *= 2) {
            inWarp = inWarp.maxOrNan(inWarp.exchange(lanes));
        }
        ptx.lane()
                .is(0)
                .guard(
                        "st.shared.f32",
                        ptx.shared()
                                .plus(ptx.thread().over(Ptx.WARP).times(Float.BYTES))
                                .at(0),
                        inWarp);
        ptx.syncBlock();
        List<F32> warps = Stream.generate(ptx::newF32).limit(WARPS).toList();
        ptx.op("ld.shared.v4.f32", Ptx.vector(warps), ptx.shared().at(0));
        return largest(warps);
    }

    /** Stores the 16 bytes that start with channel {@code first}. */
    private void storeChunk(I64 address, int offset, int first, IntFunction<F32> scaled) {
        boolean latent = form.dim == Sizes.LATENT;
        int perWord = CodeOrder.chunk(coding) / 4;
        List<I32> words = IntStream.range(0, 4)
                .mapToObj(word -> encode(IntStream.range(0, perWord)
                        .map(i -> first + word * perWord + i)
                        .mapToObj(position -> scaled.apply(latent ? position : CodeOrder.channelAt(coding, position)))
                        .toList()))
                .toList();
        if (latent) { // its records are not padded to whole vectors
            IntStream.range(0, words.size())
                    .forEach(i ->
                            writes.guard("st.global.b32", address.at(offset + (long) i * Integer.BYTES), words.get(i)));
        } else {
            writes.guard("st.global.v4.b32", address.at(offset), Ptx.vector(words));
        }
    }

    /** A word of codes, the first lowest. */
    private I32 encode(List<F32> values) {
        if (hasConversion && coding.element() == Minifloat.E4M3) {
            return Minifloats.packE4m3(values);
        }
        return IntStream.range(0, values.size())
                .mapToObj(i ->
                        Minifloats.encode(values.get(i), coding.element()).shiftLeft(i * Integer.SIZE / values.size()))
                .reduce(I32::or)
                .orElseThrow();
    }

    /** Where a chunk of the thread's key goes in the first panel of a {@link SharedTile} of keys. */
    private I64 swizzled(I64 tile, int channel) {
        I32 chunk = ptx.thread().and(7).xor(channel % LINE / SharedTile.CHUNK_BYTES);
        return tile.plus(ptx.thread(), LINE).plus(chunk, SharedTile.CHUNK_BYTES);
    }

    /** Stores 16 channels in a {@link SharedTile} whose rows are channels. A warp's bytes for one of them fill a sector. */
    private void storeColumns(I64 tile, int first, IntFunction<F32> scaled) {
        for (int quad = first; quad < first + SharedTile.CHUNK_BYTES; quad += 4) {
            I32 codes = encode(IntStream.range(quad, quad + 4).mapToObj(scaled).toList());
            for (int c = quad; c < quad + 4; c++) {
                I32 column = ptx.thread().over(16).xor(c % 8).times(16).plus(CodeOrder.keyPosition(ptx.thread()));
                ptx.op(
                        "st.global.u8",
                        tile.plus(column, 1).at((long) c * LINE),
                        codes.shiftRight(Byte.SIZE * (c - quad)));
            }
        }
    }

    private IntStream slices() {
        return IntStream.iterate(0, first -> first < channels, first -> first + slice);
    }

    private I64 target(I32 row) {
        return TO.at(ptx, field(Moves.TO_OUTER), row, head);
    }

    private I32 field(int word) {
        return move.loadInt((long) word * Integer.BYTES);
    }
}
