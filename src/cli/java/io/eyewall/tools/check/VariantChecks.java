package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Index;
import io.eyewall.Mask;
import io.eyewall.Real;
import io.eyewall.Result;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.CaseMaker.Extra;
import io.eyewall.tools.cases.Custom;
import io.eyewall.tools.cases.HostArray;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Each score step on its own, in prefill and decode. {@link RandomChecks} combines them. */
final class VariantChecks {
    private VariantChecks() {}

    static List<Check> all() {
        return List.of(
                Check.of(
                        "variants: windows",
                        Stream.of("0,0", "1,0", "63,0", "64,-1", "130,5", "-1,3", "2147483647,2147483647")
                                .flatMap(window -> shapes(maker -> maker.option("window", window)))),
                Check.of(
                        "variants: softcap",
                        Stream.of(2, 50)
                                .flatMap(cap -> shapes(
                                        maker -> maker.option("softcap", cap).option("scale", 1)))),
                Check.of(
                        "variants: softcap in F32",
                        shapes(maker ->
                                maker.dtype(DType.F32).option("softcap", 50).option("scale", 1))),
                Check.of("variants: ALiBi", shapes(maker -> maker.with(Extra.ALIBI))),
                Check.of(
                        "variants: sinks count once",
                        Stream.concat(
                                shapes(maker -> maker.with(Extra.SINKS).option("splits", 3)),
                                Stream.of(
                                        new CaseMaker()
                                                .uniform(1, 60, 20)
                                                .causal()
                                                .with(Extra.SINKS),
                                        new CaseMaker().uniform(1, 1, 0).with(Extra.SINKS)))),
                Check.of(
                        "variants: bias comes after softcap",
                        shapes(maker -> maker.with(Extra.BIAS).option("softcap", 1))),
                Check.of("variants: a mask tensor", shapes(maker -> maker.with(Extra.MASK))),
                Check.of("variants: document masking", shapes(maker -> maker.with(Custom.documents(400, 150)))),
                Check.of("variants: prefix-LM", shapes(maker -> maker.with(Custom.prefixLm(300, 20)))),
                Check.of("variants: relative position bias", shapes(maker -> maker.with(Custom.relativeBias(4, 100)))),
                Check.of("variants: a block layout", shapes(maker -> maker.with(blockLayout()))),
                Check.of(
                        "variants: every operation",
                        Stream.of(DType.BF16, DType.F32)
                                .flatMap(dtype ->
                                        shapes(maker -> maker.dtype(dtype).with(everyOperation())))),
                new Check("variants: a lambda's numbers compile nothing", VariantChecks::capturedNumbers),
                Check.of("variants: more numbers than are arguments", shapes(maker -> maker.with(manyNumbers()))),
                new Check(
                        "variants: a bias of the lowest float is not minus infinity",
                        Tensors.with(VariantChecks::lowestBias)),
                new Check(
                        "variants: blocks that a mask empties are not read", Tensors.with(VariantChecks::skipsBlocks)));
    }

    private static Stream<CaseMaker> shapes(UnaryOperator<CaseMaker> variant) {
        return Stream.of(
                        new CaseMaker().heads(4, 2, 64).uniform(1, 140, 400),
                        new CaseMaker().heads(4, 1, 64).uniform(2, 2, 333).causal())
                .map(variant);
    }

    static Custom blockLayout() {
        HostArray layout = HostArray.allocate(Arena.ofAuto(), DType.BOOL, 4, 3, 3);
        IntStream.range(0, 36).forEach(i -> layout.set(i, i * i % 5 < 2 ? 1 : 0));
        return new Custom(
                "block layout",
                true,
                (attention, upload) -> attention.mask(Mask.blocks(upload.apply(layout), 50, 128)),
                (x, _, h, _, i, j) ->
                        j / 128 < 3 && layout.broadcast(h, i / 50, j / 128) != 0 ? x : Double.NEGATIVE_INFINITY);
    }

    static Custom everyOperation() {
        return new Custom(
                "every operation",
                true,
                (attention, _) -> attention
                        .score((x, at) -> {
                            Index distance = at.key().minus(at.query());
                            Real near = distance.abs().plus(1).toReal().log().times(-0.25);
                            Real far = x.tanh()
                                    .exp()
                                    .dividedBy(
                                            at.head().plus(at.batch()).plus(2).toReal());
                            return x.plus(distance.floorDiv(7)
                                            .floorMod(3)
                                            .equalTo(0)
                                            .select(near, far))
                                    .max(Real.of(-2))
                                    .min(Real.of(3).minus(x.abs().times(0.1)));
                        })
                        .score((x, _) -> x.lessThan(Real.of(0)).select(x.times(0.5), x))
                        .mask(at -> at.row()
                                .lessThan(70)
                                .select(at.key().times(3), at.key().max(at.row()))
                                .min(Index.of(900))
                                .floorMod(5)
                                .atMost(2)
                                .not()
                                .or(at.key().lessThan(10).and(at.head().equalTo(1)))),
                (x, b, h, p, i, j) -> {
                    double term = Math.floorMod(Math.floorDiv(j - p, 7), 3) == 0
                            ? -0.25 * Math.log(Math.abs(j - p) + 1.0)
                            : Math.exp(Math.tanh(x)) / (h + b + 2);
                    double y = Math.min(Math.max(x + term, -2), 3 - Math.abs(x) * 0.1);
                    boolean keeps = Math.min(i < 70 ? 3 * j : Math.max(j, i), 900) % 5 > 2 || (j < 10 && h == 1);
                    return !keeps ? Double.NEGATIVE_INFINITY : y < 0 ? y / 2 : y;
                });
    }

    /** Some are equal to each other, or to those of the derivative, and divisors are of every kind. */
    private static void capturedNumbers(Device device) {
        int compilations = -1;
        for (int number : List.of(40, 1, 2, 3, 16, 1000, Integer.MAX_VALUE)) {
            float factor = 1f / number;
            Custom captured = new Custom(
                    "captured " + number,
                    true,
                    (attention, _) -> attention
                            .score((x, _) -> x.times(factor).plus(1))
                            .mask(at -> at.key()
                                    .lessThan(number)
                                    .or(at.key()
                                            .minus(at.query())
                                            .floorDiv(number)
                                            .floorMod(3)
                                            .equalTo(2))),
                    (x, _, _, p, _, j) -> j < number || Math.floorMod(Math.floorDiv(j - p, number), 3) == 2
                            ? x * factor + 1
                            : Double.NEGATIVE_INFINITY);
            Expectations.expectAccurate(
                    device,
                    new CaseMaker()
                            .uniform(1, 70, 70)
                            .option("splits", 1)
                            .with(captured)
                            .backward());
            expect(
                    compilations < 0 || device.usage().compilations() == compilations,
                    "the number " + number + " compiled a kernel");
            compilations = device.usage().compilations();
        }
    }

    private static Custom manyNumbers() {
        int[] divisors = IntStream.range(2, 40).toArray();
        return new Custom(
                "many numbers",
                false,
                (attention, _) -> attention.score((x, at) -> x.plus(Arrays.stream(divisors)
                        .mapToObj(divisor -> at.key().minus(at.query()).floorDiv(divisor))
                        .reduce(Index::plus)
                        .orElseThrow()
                        .toReal()
                        .times(1.0 / 256))),
                (x, _, _, p, _, j) -> x
                        + Arrays.stream(divisors)
                                        .map(divisor -> Math.floorDiv(j - p, divisor))
                                        .sum()
                                / 256.0);
    }

    /** Hugging Face models mask with it. A row with nothing else then averages its values. */
    private static void lowestBias(Device device, Tensors tensors) {
        Tensor k = tensors.normal(1, 200, 1, 64);
        Tensor v = tensors.normal(1, 200, 1, 64);
        Expectations.fill(v, 3);
        Tensor bias = tensors.own(device.tensor(DType.F32, new float[] {-Float.MAX_VALUE}, 1));
        for (int queries : List.of(1, 40)) {
            for (int splits : List.of(1, 2)) {
                Result result = tensors.own(
                        Attention.full().bias(bias).splits(splits).forward(tensors.normal(1, queries, 1, 64), k, v));
                float out = result.out().toFloatArray()[0];
                expect(out == 3, "the mean of threes came out as " + out);
            }
        }
    }

    private static void skipsBlocks(Device device, Tensors tensors) {
        Tensor q = tensors.normal(1, 100, 2, 64);
        Tensor k = tensors.normal(1, 1536, 2, 64);
        Attention ends = Attention.full()
                .mask(at -> at.key().lessThan(100).or(Index.of(1450).lessThan(at.key())));
        Tensor before = tensors.own(ends.forward(q, k, k)).out();
        Expectations.fill(k.slice(1, 384, 1152), Float.NaN);
        Expectations.expectSameBits(before, tensors.own(ends.forward(q, k, k)).out(), "NaN in skipped blocks");
    }
}
