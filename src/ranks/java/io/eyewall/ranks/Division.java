package io.eyewall.ranks;

import static io.eyewall.internal.Checks.require;

import io.eyewall.Tensor;
import io.eyewall.internal.Sizes;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Which of each sequence's queries, or keys, each rank holds: a part as far from the start as another is from the end. Under a causal mask, any
 * two such tokens cost the same together. A <em>run</em> is a range of sequences of one length.
 */
final class Division {
    private final int[] lengths;

    /** The sum of the shares before each rank. */
    private final double[] before;

    /** Each sequence's first row: on each rank, and last in the whole. */
    private final int[][] rows;

    Division(int[] lengths, List<Double> shares) {
        long tokens = Arrays.stream(lengths).asLongStream().sum();
        require(Arrays.stream(lengths).allMatch(length -> length >= 0), "a sequence's length cannot be negative");
        require(tokens <= Sizes.MAX_EXTENT, "there are %d tokens, and the limit is 2^29", tokens);
        int ranks = shares.size();
        this.lengths = lengths;
        this.before = new double[ranks];
        for (int rank = 1; rank < ranks; rank++) {
            before[rank] = before[rank - 1] + shares.get(rank - 1);
        }
        this.rows = new int[ranks + 1][lengths.length + 1];
        for (int b = 0; b < lengths.length; b++) {
            for (int rank = 0; rank < ranks; rank++) {
                rows[rank][b + 1] = rows[rank][b]
                        + parts(b, rank).stream().mapToInt(Range::size).sum();
            }
            rows[ranks][b + 1] = rows[ranks][b] + lengths[b];
        }
    }

    int sequences() {
        return lengths.length;
    }

    int length(int sequence) {
        return lengths[sequence];
    }

    /** In the whole. */
    int firstRow(int sequence) {
        return rows[before.length][sequence];
    }

    int tokens(int rank) {
        return rows[rank][lengths.length];
    }

    /** Those that are not empty, in order. The last rank's two meet in the middle, and are one. */
    List<Range> parts(int sequence, int rank) {
        int length = lengths[sequence];
        int from = cut(length, rank);
        if (rank == before.length - 1) {
            return from < length - from ? List.of(new Range(from, length - from)) : List.of();
        }
        int to = cut(length, rank + 1);
        return Stream.of(new Range(from, to), new Range(length - to, length - from))
                .filter(part -> !part.isEmpty())
                .toList();
    }

    /** Whole parts of one rank as they lie in its tensors: as if each followed the one before it in the sequence too. */
    static Range joined(List<Range> parts) {
        int from = parts.getFirst().from();
        return new Range(from, from + parts.stream().mapToInt(Range::size).sum());
    }

    /** Some tokens of one part, or {@link #joined} parts, as {@code [sequences, tokens, ...]}, in a rank's tensor whose first axis is its tokens. */
    Tensor inShard(Tensor shard, int rank, Range run, Range tokens) {
        int skipped = parts(run.from(), rank).stream()
                .mapToInt(part -> Math.clamp(tokens.from() - part.from(), 0, part.size()))
                .sum();
        return bySequence(shard, rows[rank], run).slice(1, skipped, (long) skipped + tokens.size());
    }

    /** A rank's tensor, in one that holds each rank's in turn. */
    Tensor amongShards(Tensor shards, int rank) {
        long first = IntStream.range(0, rank).mapToLong(this::tokens).sum();
        return shards.slice(0, first, first + tokens(rank));
    }

    /** Some tokens of one part, as {@link #inShard} gives them, in a tensor of all tokens. */
    Tensor inWhole(Tensor whole, Range run, Range tokens) {
        return tokens.of(bySequence(whole, rows[before.length], run), 1);
    }

    private static Tensor bySequence(Tensor tensor, int[] firstRows, Range run) {
        int first = firstRows[run.from()];
        return tensor.slice(0, first, firstRows[run.to()])
                .reshape(Shapes.withFirst(tensor.shape(), 1, run.size(), firstRows[run.from() + 1] - first));
    }

    private int cut(int length, int rank) {
        return (int) Math.min(length / 2, Math.round(length * before[rank] / 2));
    }
}
