package io.eyewall.internal.problem;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Records;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import java.util.List;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The size of a paged cache, or of those of its layers that are alike.
 *
 * @param inQuads whether each row is padded to a multiple of four elements, and each record to 16 bytes
 */
public record CacheShape(Heads heads, int layers, int pages, int pageSize, boolean inQuads) {
    public CacheShape {
        require(
                (long) pages * Math.max(layers, pageSize) <= Sizes.MAX_EXTENT,
                "a cache holds at most 2^29 tokens, and 2^29 pages over all layers");
    }

    public long bytes() {
        return View.bytes(DType.BOOL, layers, pages, pageSize, heads.kv(), keyStep() + valueStep());
    }

    /** Plain keys and values have a storage each, as devices limit the size of one. */
    public Pages allocate(LongFunction<Storage> memory) {
        if (valueStep() == 0) {
            return pages(memory.apply(bytes()));
        }
        long rows = bytes() / (keyStep() + valueStep());
        Storage keys = memory.apply(rows * keyStep());
        try {
            return new Pages(
                    rows(keys, heads.dtype(), 0, heads.dim(), keyStep(), null),
                    rows(memory.apply(rows * valueStep()), heads.dtype(), 0, heads.valueDim(), valueStep(), null));
        } catch (RuntimeException e) {
            keys.close();
            throw e;
        }
    }

    /** Of latents, or of quantised keys, which share {@link Records} with their values. */
    public Pages pages(Storage storage) {
        if (heads.isLatent()) {
            Rows keys = rows(
                    storage,
                    heads.dtype(),
                    0,
                    heads.dim(),
                    keyStep(),
                    heads.coding() == Coding.NONE ? null : heads.records().keyCodes());
            return new Pages(keys, keys.leading(heads.valueDim()));
        }
        Records records = heads.records();
        int step = keyStep();
        return new Pages(
                rows(storage, heads.dtype(), 0, heads.dim(), step, records.keyCodes()),
                rows(storage, heads.dtype(), records.valuesAt(), heads.valueDim(), step, records.valueCodes()));
    }

    /** What moves tokens from page to page unchanged. */
    public List<Route> copying(Pages stored) {
        int step = keyStep();
        Stream<Rows> parts = heads.coding() == Coding.NONE
                ? Stream.of(stored.keys(), stored.values()).limit(heads.isLatent() ? 1 : 2)
                : Stream.of(rows(stored.keys().storage(), DType.F32, 0, step / Float.BYTES, step, null));
        return parts.map(rows -> new Route(rows, rows)).toList();
    }

    /** From one key to the next. A quantised key's record holds its value too. */
    private int keyStep() {
        return heads.coding() == Coding.NONE
                ? step(heads.dim())
                : Sizes.roundUp(heads.bytesPerKey(), inQuads ? Rows.VECTOR_BYTES : 1);
    }

    private int valueStep() {
        return heads.coding() == Coding.NONE && !heads.isLatent() ? step(heads.valueDim()) : 0;
    }

    private int step(int channels) {
        return Sizes.roundUp(channels, inQuads ? 4 : 1) * heads.dtype().bytes();
    }

    /** A head's part of a page is contiguous, as a decode reads it. */
    private Rows rows(Storage storage, DType dtype, long offset, int dim, int step, @Nullable Codes codes) {
        long head = (long) step * pageSize;
        return new Rows(
                storage,
                dtype,
                offset,
                layers * pages,
                pageSize,
                heads.kv(),
                dim,
                head * heads.kv(),
                step,
                head,
                codes);
    }
}
