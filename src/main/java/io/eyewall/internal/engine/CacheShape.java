package io.eyewall.internal.engine;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.Heads;

/**
 * The size of a paged cache.
 *
 * @param maxTokens the most new tokens in one step
 */
public record CacheShape(Heads heads, int layers, int pages, int pageSize, int maxTokens) {
    public CacheShape {
        require(
                layers > 0 && pages > 0 && pageSize > 0 && maxTokens > 0,
                "layers (%d), pages (%d), the page size (%d) and tokens a step (%d) must be positive",
                layers,
                pages,
                pageSize,
                maxTokens);
        require(
                (long) pages * Math.max(layers, pageSize) <= Sizes.MAX_EXTENT,
                "a cache holds at most 2^29 tokens, and 2^29 pages over all layers");
    }

    public long keyBytes() {
        return bytes(heads.dim());
    }

    public long valueBytes() {
        return bytes(heads.valueDim());
    }

    private long bytes(int dim) {
        return View.bytes(heads.dtype(), layers, pages, pageSize, heads.kv(), dim);
    }

    /** Keys and then values in one storage. */
    public Engine.Pages pages(Storage storage) {
        return new Engine.Pages(rows(storage, 0, heads.dim()), rows(storage, keyBytes(), heads.valueDim()));
    }

    /** A head's part of a page is contiguous, as a decode reads it. */
    private Rows rows(Storage storage, long offset, int dim) {
        long row = (long) dim * heads.dtype().bytes();
        long head = row * pageSize;
        return new Rows(
                storage,
                heads.dtype(),
                offset,
                layers * pages,
                pageSize,
                heads.kv(),
                dim,
                head * heads.kv(),
                row,
                head);
    }
}
