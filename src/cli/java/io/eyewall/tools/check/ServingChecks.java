package io.eyewall.tools.check;

import io.eyewall.Attention;
import io.eyewall.Batch;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Result;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.CaseMaker;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Ragged and paged batches, split keys, merging, cascade and batch invariance. */
final class ServingChecks {
    private ServingChecks() {}

    static List<Check> all() {
        List<Check> checks = new ArrayList<>(List.of(
                Check.of(
                        "serving: ragged queries and keys",
                        mixed().raggedKeys(),
                        mixed().raggedKeys().causal()),
                Check.of(
                        "serving: seqlens_k over a dense cache",
                        mixed().causal(),
                        new CaseMaker().uniform(3, 50, 0).keys(200, 0, 129),
                        new CaseMaker().uniform(3, 1, 0).keys(33, 700, 1).option("layout", "bhsd")),
                Check.of(
                        "serving: forced splits, some of them empty",
                        IntStream.of(1, 2, 7, 1000)
                                .boxed()
                                .flatMap(splits -> Stream.of(
                                        mixed().paged(16).causal().option("splits", splits),
                                        new CaseMaker()
                                                .uniform(1, 300, 200)
                                                .causal()
                                                .option("splits", splits)))),
                Check.of(
                        "serving: one long sequence among short ones",
                        new CaseMaker()
                                .heads(4, 1, 64)
                                .uniform(4, 1, 0)
                                .keys(40, 20_000, 3, 90)
                                .paged(16)),
                Check.of(
                        "serving: cascade",
                        Stream.of(1, 2, 30)
                                .map(queries -> new CaseMaker()
                                        .heads(8, 2, 64)
                                        .queries(queries, 1, 0, 3, queries, 1)
                                        .keys(400, 321, 350, 330, 500, 321)
                                        .paged(16)
                                        .sharing(20)
                                        .causal()
                                        .with(CaseMaker.Extra.SINKS)
                                        .option("cascade", true))),
                new Check(
                        "serving: merge joins halves, and an empty result changes nothing",
                        Tensors.with(ServingChecks::merge)),
                new Check("serving: merge takes any heads and size", Tensors.with(ServingChecks::mergeShapes)),
                new Check(
                        "serving: a NaN request leaves its neighbours alone", Tensors.with(ServingChecks::neighbours)),
                new Check("serving: batch-invariant bits", Tensors.with(ServingChecks::batchInvariant))));
        for (int pageSize : List.of(1, 3, 16, 19, 24, 256)) {
            checks.add(Check.of(
                    "pages: of " + pageSize,
                    mixed().paged(pageSize).causal(),
                    mixed().paged(pageSize).causal().option("window", "37,0"),
                    new CaseMaker()
                            .heads(8, 2, 64)
                            .uniform(2, 2, 0)
                            .keys(77, 300)
                            .paged(pageSize)));
        }
        for (DType dtype : List.of(DType.F16, DType.F32)) {
            checks.add(Check.of(
                    "pages: " + dtype + ", head size 128",
                    mixed().dtype(dtype).heads(4, 1, 128).paged(16).causal()));
        }
        return checks;
    }

    /** A prefill chunk, single tokens, a speculative group, and sequences with no queries or no keys. */
    static CaseMaker mixed() {
        return new CaseMaker().heads(4, 2, 64).queries(150, 1, 0, 5, 1, 3, 20).keys(290, 513, 40, 131, 1, 0, 20);
    }

    private static void merge(Device device, Tensors tensors) {
        Tensor q = tensors.normal(2, 30, 3, 64);
        Tensor k = tensors.normal(2, 200, 3, 64);
        Tensor v = tensors.normal(2, 200, 3, 64);
        BiFunction<Integer, Integer, Result> over =
                (from, to) -> tensors.own(Attention.full().forward(q, k.slice(1, from, to), v.slice(1, from, to)));
        Result head = over.apply(0, 77);
        Result empty = over.apply(0, 0);
        Expectations.expectAccurate(
                Tensors.asCase(Map.of(), q, k, v), tensors.own(head.merge(over.apply(77, 200))), "two halves");
        for (Result kept : List.of(head, empty)) {
            Result joined = tensors.own(empty.merge(kept));
            Expectations.expectSameBits(kept.out(), joined.out(), "out after merging an empty result");
            Expectations.expectSameBits(kept.lse(), joined.lse(), "lse after merging an empty result");
        }
    }

    /** Sizes on each side of a vector and of a warp's lanes, and heads that leave a warp partly filled. */
    private static void mergeShapes(Device device, Tensors tensors) {
        for (int size : List.of(1, 7, 8, 24, 31, 33, 128, 248, 256, 264, 511, 512)) {
            for (int heads : List.of(1, 3, 33)) {
                Tensor outs = tensors.normal(2, 2, 3, heads, size);
                Tensor lses = tensors.zeros(DType.F32, 2, 2, heads, 3);
                tensors.refill(lses);
                Result joined = tensors.own(new Result(outs.select(0, 0), lses.select(0, 0))
                        .merge(new Result(outs.select(0, 1), lses.select(0, 1))));
                float[] parts = outs.toFloatArray();
                float[] logs = lses.transpose(2, 3).toFloatArray();
                float[] out = joined.out().toFloatArray();
                float[] lse = joined.lse().transpose(1, 2).toFloatArray();
                for (int i = 0; i < out.length; i++) {
                    double a = Math.exp(logs[i / size]);
                    double b = Math.exp(logs[lse.length + i / size]);
                    double exact = (a * parts[i] + b * parts[out.length + i]) / (a + b);
                    Expectations.expect(
                            Math.abs(out[i] - exact) <= Math.abs(exact) / 256 + 1e-5
                                    && Math.abs(lse[i / size] - Math.log(a + b)) < 1e-5,
                            "a merge of " + heads + " heads of size " + size + " is wrong");
                }
            }
        }
    }

    private static void neighbours(Device device, Tensors tensors) {
        Tensor x = tensors.normal(150, 2, 64);
        Batch batch = Batch.dense().raggedQueries(0, 50, 100, 150).raggedKeys(0, 50, 100, 150);
        Tensor before = tensors.own(Attention.full().forward(x, x, x, batch)).out();
        Expectations.fill(x.slice(0, 50, 100), Float.NaN);
        Tensor after = tensors.own(Attention.full().forward(x, x, x, batch)).out();
        Expectations.expectSameBits(before.slice(0, 0, 50), after.slice(0, 0, 50), "the request before");
        Expectations.expectSameBits(before.slice(0, 100, 150), after.slice(0, 100, 150), "the request after");
    }

    private static void batchInvariant(Device device, Tensors tensors) {
        int[] queryStarts = {0, 1, 91, 95, 96, 97};
        int[] keyStarts = {0, 5000, 5600, 8000, 8040, 17_000};
        Tensor q = tensors.normal(97, 4, 64);
        Tensor k = tensors.normal(17_000, 1, 64);
        Tensor v = tensors.normal(17_000, 1, 64);
        Attention attention = Attention.causal().batchInvariant();
        Result together = tensors.own(attention.forward(
                q, k, v, Batch.dense().raggedQueries(queryStarts).raggedKeys(keyStarts)));
        for (int b = 0; b < 5; b++) {
            int from = queryStarts[b];
            int to = queryStarts[b + 1];
            int keys = keyStarts[b + 1] - keyStarts[b];
            Result alone = tensors.own(attention.forward(
                    q.slice(0, from, to),
                    k.slice(0, keyStarts[b], keyStarts[b + 1]),
                    v.slice(0, keyStarts[b], keyStarts[b + 1]),
                    Batch.dense().raggedQueries(0, to - from).raggedKeys(0, keys)));
            Expectations.expectSameBits(together.out().slice(0, from, to), alone.out(), "out of request " + b);
            Expectations.expectSameBits(together.lse().slice(1, from, to), alone.lse(), "lse of request " + b);
        }
    }
}
