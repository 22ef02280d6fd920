package io.eyewall.internal.problem;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DType;
import io.eyewall.internal.memory.View;
import java.util.List;

/**
 * The keys that each query is restricted to: an I32 tensor {@code [B, Sq, topK]}, or {@code [tokens, topK]} for ragged queries.
 * Every run reads it anew.
 */
public record Indices(View view) {
    /** So that a table of 32-bit words can hold every query's list. */
    private static final long MAX_ENTRIES = 1 << 29;

    public Indices {
        require(
                view.dtype() == DType.I32 && (view.rank() == 2 || view.rank() == 3),
                "indices must be I32 [batch, queries, topK] or [tokens, topK], not %s %s",
                view.dtype(),
                view.shape());
        require(
                view.shape().getLast() <= 1 || view.strides().getLast() == 1,
                "the last axis of indices must be contiguous");
        require(
                view.elements() <= MAX_ENTRIES && view.shape().getLast() <= MAX_ENTRIES,
                "indices is %s, but may have at most 2^29 entries",
                view.shape());
    }

    public int topK() {
        return view.shape().getLast().intValue();
    }

    /** Where a query's list starts, in elements from the tensor's first. */
    public long start(int sequence, Span span, int query) {
        return view.rank() == 2
                ? (span.queryRow() + (long) query) * view.stride(0)
                : sequence * view.stride(0) + query * view.stride(1);
    }

    /** With ragged queries, three axes may have room for more than the longest sequence's, and two have {@code padding} more rows. */
    public void requireFit(Layout layout, boolean ragged, int padding) {
        List<Span> spans = layout.spans();
        int longest = spans.stream().mapToInt(Span::queries).max().orElse(0);
        boolean fits = view.rank() == 2
                ? ragged
                        && view.size(0)
                                == spans.stream().mapToLong(Span::queries).sum() + padding
                : view.size(0) == spans.size()
                        && (view.size(1) == longest || (view.size(1) > longest && (ragged || spans.isEmpty())));
        require(
                fits,
                "indices is %s, but there are %d sequences of up to %d queries",
                view.shape(),
                spans.size(),
                longest);
    }
}
