package io.eyewall.tools.cases;

import static io.eyewall.tools.cases.Reference.dot;
import static io.eyewall.tools.cases.Reference.rounded;

import io.eyewall.Result;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntPredicate;
import java.util.function.LongPredicate;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The gradients of {@link Reference} in float64, one row at a time, by the chain rule. A score's slope is a central difference,
 * so it owes nothing to the library's own differentiation. For one thread.
 */
public final class ReferenceGradients {
    private static final double STEP = 1e-6;

    private final Case source;
    private final CaseLayout layout;
    private final Reference reference;
    private final Channels inputs;
    private final Forward forward;
    private final DoubleUnaryOperator round;
    private @Nullable Known known;

    /** Where a query's out and lse come from. */
    @FunctionalInterface
    public interface Forward {
        Reference.Attended row(int b, int head, int query);

        /** As an engine computed them. */
        static Forward of(Case source, Result result) {
            CaseLayout layout = new CaseLayout(source);
            Fetched out = Fetched.ofQueries(layout, result.out());
            Fetched lse = Fetched.ofLse(layout, result.lse());
            return (b, head, query) -> {
                Row row = new Row(b, head, query);
                return new Reference.Attended(out.get(row), lse.get(row)[0], new double[0]);
            };
        }
    }

    /** What has been read and computed of one sequence, by head and token. */
    private final class Known {
        final int sequence;
        final Query[][] queries = new Query[layout.heads()][];
        final double[][][][] rows = new double[Channels.Input.values().length][layout.heads()][][];

        Known(int sequence) {
            this.sequence = sequence;
        }
    }

    /** {@code delta} is the mean of the gradients of its weights, less that of its lse. */
    private record Query(double lse, double delta, int position, IntPredicate sees) {}

    /** A weight after dropout; the gradients of its product {@code q·k} and of its finished score; and what the score function is given. */
    private record Pair(double weight, double change, double finished, double input) {
        static final Pair HIDDEN = new Pair(0, 0, 0, 0);
    }

    /** {@code round} is as for {@link Reference#row}. */
    public ReferenceGradients(Case source, DoubleUnaryOperator round) {
        this(source, round, new Reference(source));
    }

    private ReferenceGradients(Case source, DoubleUnaryOperator round, Reference own) {
        this(source, round, (b, head, query) -> own.row(b, head, query, round));
    }

    public ReferenceGradients(Case source, DoubleUnaryOperator round, Forward forward) {
        this.source = source;
        this.round = round;
        this.forward = forward;
        layout = new CaseLayout(source);
        reference = new Reference(source);
        inputs = Channels.of(source, reference.valueDim);
    }

    public double[] dq(int b, int head, int query) {
        double[] sum = new double[row(Channels.Input.Q, b, head, query).length];
        for (int key : reference.keys(b, query)) {
            add(sum, pair(b, head, query, key).change, row(Channels.Input.K, b, head / group(), key));
        }
        return rounded(sum, round);
    }

    /** dk, and then dv. */
    public List<double[]> dkAndDv(int b, int kvHead, int key) {
        double[] dk = new double[row(Channels.Input.K, b, kvHead, key).length];
        double[] dv = new double[reference.valueDim];
        for (int head = kvHead * group(); head < (kvHead + 1) * group(); head++) {
            for (int query = 0; query < layout.queries(b); query++) {
                Pair pair = pair(b, head, query, key);
                add(dk, pair.change, row(Channels.Input.Q, b, head, query));
                add(dv, pair.weight, row(Channels.Input.DOUT, b, head, query));
            }
        }
        return List.of(rounded(dk, round), rounded(dv, round));
    }

    /** The part of each of a sequence's queries in a sink's gradient. */
    public DoubleStream sinkTerms(int b, int head) {
        return IntStream.range(0, layout.queries(b))
                .mapToObj(query -> query(b, head, query))
                .filter(row -> row.lse > Double.NEGATIVE_INFINITY)
                .mapToDouble(
                        row -> -round.applyAsDouble(Math.exp(source.get("sinks").get(head) - row.lse)) * row.delta);
    }

    /** Gives what each score of one head adds to those elements of a tensor's gradient that are {@code wanted}. */
    void forEachTerm(
            int b,
            int head,
            int[] queries,
            LearnedTensor tensor,
            LongPredicate wanted,
            BiConsumer<Long, Double> action) {
        for (int query : queries) {
            int position = (int) reference.position(b, query);
            for (int key : reference.keys(b, query)) {
                for (LearnedTensor.Read read : tensor.reads()) {
                    long element = read.element().of(b, head, position, query, key);
                    Pair pair = wanted.test(element) ? pair(b, head, query, key) : Pair.HIDDEN;
                    if (pair.finished != 0) {
                        action.accept(
                                element, pair.finished * read.slope().score(pair.input, b, head, position, query, key));
                    }
                }
            }
        }
    }

    private IntPredicate seenBy(int b, int query) {
        if (source.has("indices")) {
            int[] listed = Arrays.stream(reference.keys(b, query)).sorted().toArray();
            return key -> Arrays.binarySearch(listed, key) >= 0;
        }
        int begin = reference.keyBegin(b, reference.position(b, query));
        int end = reference.keyEnd(b, reference.position(b, query));
        return key -> begin <= key && key < end;
    }

    private Pair pair(int b, int head, int query, int key) {
        Query own = query(b, head, query);
        if (!own.sees.test(key)) {
            return Pair.HIDDEN;
        }
        DoubleUnaryOperator score = scaled -> reference.score(scaled, b, head, own.position, query, key);
        double scaled = round.applyAsDouble(reference.scale
                * dot(row(Channels.Input.Q, b, head, query), row(Channels.Input.K, b, head / group(), key)));
        double x = round.applyAsDouble(score.applyAsDouble(scaled));
        if (x == Double.NEGATIVE_INFINITY) {
            return Pair.HIDDEN;
        }
        double weight = round.applyAsDouble(Math.exp(x - own.lse));
        double kept = reference.kept(b, head, query, key);
        double weightChange = round.applyAsDouble(
                kept * dot(row(Channels.Input.DOUT, b, head, query), row(Channels.Input.V, b, head / group(), key)));
        double slope = (score.applyAsDouble(scaled + STEP) - score.applyAsDouble(scaled - STEP)) / (2 * STEP);
        return new Pair(
                round.applyAsDouble(weight * kept),
                reference.scale * round.applyAsDouble(weight * (weightChange - own.delta) * slope),
                round.applyAsDouble(weight * (weightChange - own.delta)),
                reference.input(scaled, b, head, own.position, query, key));
    }

    private Query query(int b, int head, int query) {
        Query[][] byHead = known(b).queries;
        if (byHead[head] == null) {
            byHead[head] = new Query[layout.queries(b)];
        }
        Query[] queries = byHead[head];
        if (queries[query] == null) {
            Reference.Attended result = forward.row(b, head, query);
            long position = reference.position(b, query);
            double dlse = source.find("dlse")
                    .map(all -> all.get(layout.lseIndex(all.shape().getLast(), b, head, query)))
                    .orElse(0.0);
            queries[query] = new Query(
                    result.lse(),
                    dot(result.out(), row(Channels.Input.DOUT, b, head, query)) - dlse,
                    (int) position,
                    seenBy(b, query));
        }
        return queries[query];
    }

    @SuppressWarnings("EnumOrdinal") // a map would be looked up for every pair
    private double[] row(Channels.Input input, int b, int head, int token) {
        double[][][] byHead = known(b).rows[input.ordinal()];
        if (byHead[head] == null) {
            byHead[head] = new double[Math.max(layout.queries(b), layout.keys(b))][];
        }
        if (byHead[head][token] == null) {
            byHead[head][token] = inputs.get(input, b, token, head);
        }
        return byHead[head][token];
    }

    private Known known(int b) {
        if (known == null || known.sequence != b) {
            known = new Known(b);
        }
        return known;
    }

    private int group() {
        return layout.heads() / layout.kvHeads();
    }

    private static void add(double[] sum, double factor, double[] term) {
        for (int c = 0; c < sum.length; c++) {
            sum[c] += factor * term[c];
        }
    }
}
