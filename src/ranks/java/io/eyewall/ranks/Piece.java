package io.eyewall.ranks;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import io.eyewall.Attention;
import io.eyewall.Batch;
import io.eyewall.Gradients;
import io.eyewall.Parts;
import io.eyewall.Plan;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.Tensor;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.Indices;
import io.eyewall.internal.problem.Origin;
import io.eyewall.ranks.Scheme.Upstream;
import io.eyewall.ranks.Whole.Keys;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A box of the whole's scores, as an attention of its own. Its tensors are {@code [sequences, tokens, heads, size]}, and hold only the box. */
final class Piece {
    final Strip strip;
    final Range keys;
    private final Whole whole;
    private final boolean withSinks;
    private final @Nullable Tensor listed;
    private final Plan plan;

    /** Some queries or keys of a run of sequences, for some heads. */
    record Strip(Range run, Range tokens, Range heads) {
        Tensor in(Tensor shard, Division division, int rank) {
            return heads.of(division.inShard(shard, rank, run, tokens), 2);
        }

        /** Itself, or those that it {@linkplain Division#joined joins}. */
        List<Strip> parts(Division division, int rank) {
            List<Range> parts = division.parts(run.from(), rank);
            return parts.contains(tokens)
                    ? List.of(this)
                    : parts.stream().map(part -> new Strip(run, part, heads)).toList();
        }
    }

    /** {@code listed} is room for the strip's {@code indices}, if the attention has any. */
    Piece(Whole whole, Strip strip, Range keys, boolean withSinks, @Nullable Tensor listed) {
        this.whole = whole;
        this.strip = strip;
        this.keys = keys;
        this.listed = listed;
        this.withSinks = withSinks;
        try (Scope scope = whole.device.scope()) {
            Tensor q = Parts.allocate(
                    whole.device,
                    whole.heads.dtype(),
                    strip.run.size(),
                    strip.tokens.size(),
                    strip.heads.size(),
                    whole.heads.dim());
            Keys like = whole.newKeys(
                    strip.run.size(), keys.size(), whole.kvHeads(strip.heads).size());
            this.plan = scope.keep(moved(whole.attention).plan(q, like.k(), like.v()));
        }
    }

    Plan plan() {
        return plan;
    }

    Result forward(Tensor q, Keys both) {
        listKeys();
        return plan.run(q, both.k(), both.v());
    }

    /** From the whole's result. It plans each time: a backward plan holds sums for its queries, and all pieces' together would not shrink with more ranks. */
    Gradients backward(Upstream rows, Keys both, SharedGradients shared) {
        listKeys();
        return shared.collect(
                strip.heads,
                learning -> rows.dlse() == null
                        ? moved(learning).backward(rows.q(), both.k(), both.v(), rows.forward(), rows.dout())
                        : moved(learning)
                                .backward(
                                        rows.q(),
                                        both.k(),
                                        both.v(),
                                        rows.forward(),
                                        rows.dout(),
                                        rows.dlse(),
                                        Batch.dense()));
    }

    private Attention moved(Attention ofWhole) {
        int position = whole.problem.scoring().visibility().position(whole.span(strip.run), strip.tokens.from());
        Attention moved = Parts.from(
                        withSinks ? ofWhole : Parts.withoutSinks(ofWhole),
                        new Origin(strip.run.from(), strip.heads.from(), strip.tokens.from(), keys.from()),
                        strip.heads.size())
                .queryOffset(position - keys.from());
        return listed == null ? moved : moved.indices(listed);
    }

    private void listKeys() {
        Indices indices = whole.problem.indices();
        if (listed != null && indices != null) {
            listed.copyFrom(MemorySegment.ofArray(ownIndices(indices.view())));
        }
    }

    /** The strip's entries, counted from its first key. Those outside its keys list nothing. */
    private int[] ownIndices(View all) {
        return IntStream.range(strip.run.from(), strip.run.to())
                .flatMap(b -> {
                    long first = strip.tokens.from() + (all.rank() == 2 ? (long) whole.queries.firstRow(b) : 0);
                    View rows = (all.rank() == 2 ? all : all.select(0, b)).slice(0, first, first + strip.tokens.size());
                    return Arrays.stream(Parts.read(whole.device, rows).toArray(JAVA_INT_UNALIGNED));
                })
                .map(key -> key < keys.from() ? -1 : key - keys.from())
                .toArray();
    }
}
