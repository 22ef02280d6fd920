package io.eyewall.tools.cases;

import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.ranks.Sharding.Part;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Picks tokens out of a valid case, whatever its layout, as ragged {@code [tokens, heads, size]}. */
public final class CaseRows {
    private CaseRows() {}

    @FunctionalInterface
    private interface Finder {
        /** Negative for a row of zeros. */
        long row(int sequence, int token, int head);
    }

    /** The case's options and tensors, with only these tokens in q, dout, dlse, k and v. It is no valid case, but can be loaded. */
    public static LoadedCase load(Device device, Case source, List<Part> queries, List<Part> keys) {
        CaseLayout layout = new CaseLayout(source);
        Finder ofKeys = layout::keyRow;
        if (source.has("block_table")) { // pages that no query sees may hold anything
            Reference reference = new Reference(source);
            List<Reference.Seen> seen = IntStream.range(0, layout.sequences())
                    .mapToObj(reference::seen)
                    .toList();
            ofKeys = (b, key, head) ->
                    seen.get(b).begin() <= key && key < seen.get(b).end() ? layout.keyRow(b, key, head) : -1;
        }
        try (Arena arena = Arena.ofShared()) {
            Map<String, HostArray> tensors = new HashMap<>(source.tensors());
            for (String name : List.of("q", "dout")) {
                source.find(name)
                        .ifPresent(array ->
                                tensors.put(name, pick(array, queries, layout.heads(), layout::queryRow, arena)));
            }
            source.find("dlse").ifPresent(array -> tensors.put("dlse", pickScalars(array, queries, layout, arena)));
            for (String name : source.has("v") ? List.of("k", "v") : List.of("k")) {
                tensors.put(name, pick(source.get(name), keys, layout.kvHeads(), ofKeys, arena));
            }
            return new LoadedCase(
                    device,
                    new Case(tensors, Fp4Scales.statedIn(source).options(), source.custom()),
                    LoadedCase.Purpose.SHARD);
        }
    }

    /** From a tensor shaped as lse, as {@code [heads, tokens]}. */
    private static HostArray pickScalars(HostArray array, List<Part> parts, CaseLayout layout, Arena arena) {
        HostArray picked = HostArray.allocate(arena, DType.F32, layout.heads(), tokens(parts));
        long at = 0;
        for (int head = 0; head < layout.heads(); head++) {
            for (Part part : parts) {
                int start = layout.queryStart(part.sequence()).orElse(0);
                for (int token = part.from(); token < part.to(); token++) {
                    picked.set(at++, array.broadcast(part.sequence(), head, start + token));
                }
            }
        }
        return picked;
    }

    private static long tokens(List<Part> parts) {
        return parts.stream().mapToLong(part -> part.to() - part.from()).sum();
    }

    private static HostArray pick(HostArray array, List<Part> parts, int heads, Finder finder, Arena arena) {
        long tokens = tokens(parts);
        long size = array.shape().getLast();
        long bytes =
                size * (array.holdsRecords() ? 1 : array.dtype().orElseThrow().bytes());
        MemorySegment picked = arena.allocate(tokens * heads * bytes, Long.BYTES);
        long at = 0;
        for (Part part : parts) {
            for (int token = part.from(); token < part.to(); token++) {
                for (int head = 0; head < heads; head++, at += bytes) {
                    long row = finder.row(part.sequence(), token, head);
                    if (row >= 0) {
                        MemorySegment.copy(array.data(), row * bytes, picked, at, bytes);
                    }
                }
            }
        }
        return new HostArray(array.type(), List.of(tokens, (long) heads, size), picked);
    }
}
