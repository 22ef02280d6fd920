package io.eyewall.tools.cases;

import static java.util.Objects.requireNonNull;

import io.eyewall.DType;
import io.eyewall.Result;
import io.eyewall.Tensor;
import java.lang.foreign.Arena;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The {@link GradientAccuracy} rule for {@link LearnedTensor}s. */
public final class LearnedAccuracy {
    /** Threads share each head's queries, as one element of a table can have millions of terms. */
    private static final int SHARES = 8;

    private LearnedAccuracy() {}

    /** An element's terms, added up. */
    private record Sum(double exact, double plain, double squares) {
        static final Sum ZERO = new Sum(0, 0, 0);

        Sum plus(Sum other) {
            return new Sum(exact + other.exact, plain + other.plain, squares + other.squares);
        }
    }

    /** Over every element of each, from their {@code gradients} by name. */
    public static List<GradientAccuracy> of(Case source, Map<String, Tensor> gradients) {
        return LearnedTensor.of(source).stream()
                .map(tensor -> of(
                        source,
                        tensor,
                        requireNonNull(gradients.get(tensor.name())),
                        round -> new ReferenceGradients(source, round),
                        _ -> true))
                .toList();
    }

    /** Over some elements, with every query's out and lse from {@code forward}. */
    public static GradientAccuracy of(
            Case source, Result forward, LearnedTensor tensor, Tensor gradient, Set<Long> elements) {
        ReferenceGradients.Forward given = ReferenceGradients.Forward.of(source, forward);
        return of(source, tensor, gradient, round -> new ReferenceGradients(source, round, given), elements::contains);
    }

    private static GradientAccuracy of(
            Case source,
            LearnedTensor tensor,
            Tensor gradient,
            Function<DoubleUnaryOperator, ReferenceGradients> reference,
            LongPredicate judged) {
        CaseLayout layout = new CaseLayout(source);
        DType dtype = source.get("q").dtype().orElseThrow();
        Map<Long, Sum> sums = new ConcurrentHashMap<>();
        int pairs = layout.sequences() * layout.heads();
        IntStream.range(0, SHARES * pairs).parallel().forEach(task -> {
            int b = task % pairs / layout.heads();
            int head = task % layout.heads();
            int[] queries = IntStream.iterate(task / pairs, i -> i < layout.queries(b), i -> i + SHARES)
                    .toArray();
            Map<Long, Sum> own = new HashMap<>();
            reference
                    .apply(x -> x)
                    .forEachTerm(
                            b,
                            head,
                            queries,
                            tensor,
                            judged,
                            (element, term) -> own.merge(element, new Sum(term, 0, term * term), Sum::plus));
            reference
                    .apply(x -> Elements.round(dtype, (float) x))
                    .forEachTerm(
                            b,
                            head,
                            queries,
                            tensor,
                            judged,
                            (element, term) -> own.merge(element, new Sum(0, term, 0), Sum::plus));
            own.forEach((element, sum) -> sums.merge(element, sum, Sum::plus));
        });
        HostArray got = HostArray.of(Arena.ofAuto(), gradient);
        Errors errors = new Errors();
        LongStream.range(0, got.elements()).filter(judged).forEach(element -> {
            Sum sum = sums.getOrDefault(element, Sum.ZERO);
            double plain = Elements.round(gradient.dtype(), (float) sum.plain);
            errors.add(sum.exact, plain, got.get(element), GradientAccuracy.slackOfSum(dtype, sum.squares));
            errors.addLoss(sum.exact, got.get(element));
        });
        return GradientAccuracy.verdict(Map.of(tensor.name(), errors), dtype);
    }
}
