package io.eyewall.internal.cache;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.eyewall.DType;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.TensorFile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Pages;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Moves a sequence's tokens in one layer between its pages and tensors {@code [tokens, heads, elements]} that are the same from every engine. */
public final class LayerImage {
    private static final int RUN_BYTES = 4 << 20;
    private static final byte NAN = 0x7F;

    /** Every engine reads this as NaN too, and the emitted kernels only this. */
    private static final byte SIGNED_NAN = -1;

    private final Pages pages;
    private final Coding coding;
    private final String centreName;
    private final boolean isCentred;
    private final List<Part> parts = new ArrayList<>();

    /** For each place in a row of codes, the channel that is kept there. */
    private final int[] channels;

    private enum Content {
        PLAIN,
        CODES,
        NARROW_SCALES
    }

    /** One tensor: so many elements from {@code at} bytes into each row. */
    private record Part(String name, Content content, String type, int elements, int bytes, Rows rows, int at) {}

    public LayerImage(int layer, Heads heads, Pages pages, IntUnaryOperator channelAt) {
        this.pages = pages;
        this.coding = heads.coding();
        this.centreName = "layers." + layer + ".key_centres";
        this.isCentred = heads.centresKeys();
        this.channels = IntStream.range(0, coding.codesEnd(heads.widest()) * coding.codesInByte())
                .map(channelAt)
                .toArray();
        add("layers." + layer + ".key", pages.keys());
        if (!heads.isLatent()) {
            add("layers." + layer + ".value", pages.values());
        }
    }

    public Map<String, TensorFile.Form> forms(long tokens) {
        Map<String, TensorFile.Form> forms = new LinkedHashMap<>();
        long heads = pages.keys().heads();
        for (Part part : parts) {
            forms.put(
                    part.name,
                    new TensorFile.Form(
                            part.type, List.of(tokens, heads, (long) part.elements), tokens * heads * part.bytes));
        }
        if (isCentred) {
            long channels = pages.keys().dim();
            forms.put(
                    centreName,
                    new TensorFile.Form(DType.F32.name(), List.of(heads, channels), heads * channels * Float.BYTES));
        }
        return forms;
    }

    /** Saves or restores the sequence's {@code row} of the layer's centres. */
    public void transferCentres(Rows centres, int row, TensorFile file, boolean saving) {
        long bytes = (long) pages.keys().dim() * Float.BYTES;
        MemorySegment padded = MemorySegment.ofArray(new float[centres.heads() * centres.dim()]);
        if (saving) {
            centres.storage().read(centres.at(row, 0, 0), padded);
        }
        for (int head = 0; head < centres.heads(); head++) {
            MemorySegment own = padded.asSlice((long) head * centres.rowBytes(), bytes);
            MemorySegment filed = file.data(centreName).asSlice(head * bytes, bytes);
            MemorySegment.copy(saving ? own : filed, 0, saving ? filed : own, 0, bytes);
        }
        if (!saving) {
            centres.storage().write(centres.at(row, 0, 0), padded);
        }
    }

    private void add(String name, Rows rows) {
        Codes codes = rows.codes();
        if (codes == null) {
            parts.add(new Part(name + "s", Content.PLAIN, rows.dtype().name(), rows.dim(), rows.rowBytes(), rows, 0));
            return;
        }
        int bytes = rows.rowBytes();
        int scales = bytes * coding.codesInByte() / coding.group(rows.dim());
        parts.add(new Part(
                name + "s", Content.CODES, coding.codesInByte() == 1 ? "F8_E4M3" : "U8", bytes, bytes, rows, 0));
        parts.add(
                coding.hasNarrowScales()
                        ? new Part(
                                name + "_scales",
                                Content.NARROW_SCALES,
                                "F8_E4M3",
                                scales,
                                scales,
                                rows,
                                codes.scalesAt())
                        : new Part(
                                name + "_scales",
                                Content.PLAIN,
                                DType.F32.name(),
                                scales,
                                scales * Float.BYTES,
                                rows,
                                codes.scalesAt()));
    }

    /** Saves or restores the tokens of the pages {@code held}, neighbours in one transfer. Restoring puts zeros in their other slots. */
    public void transfer(int[] held, int tokens, TensorFile file, boolean saving) {
        boolean together = pages.keys().storage().equals(pages.values().storage());
        for (Rows stored : together ? List.of(pages.keys()) : List.of(pages.keys(), pages.values())) {
            int pageSize = stored.rows();
            for (int first = 0, end = 1; first < held.length; first = end++) {
                while (end < held.length
                        && held[end] == held[end - 1] + 1
                        && (end - first) * stored.outerStride() < RUN_BYTES) {
                    end++;
                }
                byte[] run = new byte[Math.toIntExact((end - first) * stored.outerStride())];
                if (saving) {
                    stored.storage().read(stored.at(held[first], 0, 0), MemorySegment.ofArray(run));
                }
                for (Part part : parts) {
                    if (part.rows.storage().equals(stored.storage())) {
                        MemorySegment tensor =
                                file.data(part.name).asSlice((long) first * pageSize * stored.heads() * part.bytes);
                        copy(
                                part,
                                run,
                                stored.offset(),
                                tensor,
                                Math.min(end * pageSize, tokens) - first * pageSize,
                                saving);
                    }
                }
                if (!saving) {
                    stored.storage().write(stored.at(held[first], 0, 0), MemorySegment.ofArray(run));
                }
            }
        }
    }

    private void copy(Part part, byte[] run, long origin, MemorySegment tensor, int tokens, boolean saving) {
        Rows rows = part.rows;
        byte[] row = new byte[part.bytes];
        long next = 0;
        for (int token = 0; token < tokens; token++) {
            for (int head = 0; head < rows.heads(); head++, next += row.length) {
                int at = (int) (rows.at(token / rows.rows(), token % rows.rows(), head) - origin) + part.at;
                if (saving) {
                    translate(part.content, run, at, row, 0, row.length, true);
                    MemorySegment.copy(row, 0, tensor, JAVA_BYTE, next, row.length);
                } else {
                    MemorySegment.copy(tensor, JAVA_BYTE, next, row, 0, row.length);
                    translate(part.content, row, 0, run, at, row.length, false);
                }
            }
        }
    }

    private void translate(Content content, byte[] from, int fromAt, byte[] to, int toAt, int bytes, boolean saving) {
        switch (content) {
            case PLAIN -> System.arraycopy(from, fromAt, to, toAt, bytes);
            case NARROW_SCALES -> {
                for (int i = 0; i < bytes; i++) {
                    to[toAt + i] = (from[fromAt + i] & NAN) != NAN ? from[fromAt + i] : saving ? NAN : SIGNED_NAN;
                }
            }
            case CODES -> {
                int bits = coding.element().bits();
                Arrays.fill(to, toAt, toAt + bytes, (byte) 0);
                for (int place = 0; place < bytes * Byte.SIZE / bits; place++) {
                    int read = (saving ? place : channels[place]) * bits;
                    int written = (saving ? channels[place] : place) * bits;
                    int code = (from[fromAt + (read >> 3)] >> (read & 7)) & ((1 << bits) - 1);
                    to[toAt + (written >> 3)] |= (byte) (code << (written & 7));
                }
            }
        }
    }
}
