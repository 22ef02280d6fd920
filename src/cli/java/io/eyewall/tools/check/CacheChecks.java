package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;
import static io.eyewall.tools.check.Expectations.expectRefusal;

import io.eyewall.Attention;
import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.OutOfPagesException;
import io.eyewall.Result;
import io.eyewall.Rotary;
import io.eyewall.Scope;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.StepPlan;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.HostArray;
import io.eyewall.tools.check.CacheModel.Request;
import io.eyewall.tools.check.CacheSettings.Layer;
import io.eyewall.tools.check.CacheSettings.Turning;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** {@link KvCache} against {@link CacheModel}. */
final class CacheChecks {
    private CacheChecks() {}

    static List<Check> all() {
        return List.of(
                random("pages of 16", false, plain(16, Layer.of(64, 24))),
                random(
                        "pages of 3, partial rotary halves, prefixes",
                        true,
                        new CacheSettings(
                                DType.F32,
                                CacheFormat.PLAIN,
                                3,
                                Layer.of(64, 90).rotary(20, Turning.HALVES))),
                random(
                        "a window, interleaved rotary",
                        false,
                        new CacheSettings(
                                DType.F16,
                                CacheFormat.PLAIN,
                                8,
                                Layer.of(64, 20).window(21, 0).rotary(64, Turning.INTERLEAVED))),
                random(
                        "FP8, rotary, prefixes",
                        true,
                        new CacheSettings(
                                DType.F16, CacheFormat.FP8, 8, Layer.of(64, 40).rotary(48, Turning.HALVES))),
                random(
                        "FP4, pages of 3, a window and first tokens",
                        false,
                        new CacheSettings(
                                DType.BF16, CacheFormat.FP4, 3, Layer.of(64, 60).window(21, 4))),
                random("layers that differ", false, differingLayers(DType.BF16, CacheFormat.PLAIN)),
                random("layers that differ, prefixes", true, differingLayers(DType.BF16, CacheFormat.PLAIN)),
                new Check("cache: a window rolls back as deep as was stated", Tensors.with(CacheChecks::rollback)),
                new Check(
                        "cache: a step that one layer has no room for changes none",
                        Tensors.with(CacheChecks::oneLayerFull)),
                new Check("cache: the rotary angle of each of 300,000 positions", CacheChecks::farPositions),
                new Check("cache: running out of pages changes nothing", Tensors.with(CacheChecks::outOfPages)),
                new Check("cache: a window keeps a long sequence in a few pages", Tensors.with(CacheChecks::window)),
                new Check(
                        "cache: forks share a prefix under cascade, with sinks for each layer",
                        Tensors.with(CacheChecks::cascade)),
                new Check("cache: misuse is refused", Tensors.with(CacheChecks::misuse)));
    }

    /** A windowed layer, a global one with other heads and rotary, and one that shares the first one's keys. */
    static CacheSettings differingLayers(DType dtype, CacheFormat format) {
        Layer local = Layer.of(64, 44).window(9, 5).rotary(64, Turning.HALVES);
        return new CacheSettings(
                dtype, format, 4, 6, List.of(local, Layer.of(32, 70).rotary(20, Turning.SECTIONS), local));
    }

    static CacheSettings plain(int pageSize, Layer each) {
        return new CacheSettings(DType.BF16, CacheFormat.PLAIN, pageSize, each);
    }

    private static void farPositions(Device device) {
        int tokens = 300_000;
        try (Scope _ = device.scope()) {
            KvCache cache = KvCache.builder(device)
                    .dtype(DType.F32)
                    .heads(1, 1, 4)
                    .pages(tokens / 100, 100)
                    .maxStepTokens(tokens)
                    .rotary(Rotary.halves(4, 1e4))
                    .build();
            float[] channels = new float[4 * tokens];
            IntStream.range(0, channels.length).forEach(i -> channels[i] = i % 4 < 2 ? 1 : 0);
            Tensor q = device.tensor(DType.F32, channels, tokens, 1, 4);
            cache.step(List.of(cache.newSequence()), tokens).rotate(q);
            float[] rotated = q.toFloatArray();
            for (int i = 0; i < rotated.length; i++) {
                int position = i / 4;
                double angle = position * (i % 2 == 0 ? 1 : 0.01);
                if (!(Math.abs(rotated[i] - (i % 4 < 2 ? Math.cos(angle) : Math.sin(angle))) < 2e-6)) {
                    throw new AssertionError("channel " + i % 4 + " at position " + position + " is " + rotated[i]);
                }
            }
        }
    }

    private static Check random(String name, boolean reusesPrefixes, CacheSettings settings) {
        return new Check(
                "cache: random steps, trees, forks, swaps and truncations; " + name,
                device -> CacheWalk.take(device, settings, reusesPrefixes, new SplittableRandom(name.hashCode())));
    }

    private static void outOfPages(Device device, Tensors tensors) {
        try (CacheModel model = new CacheModel(device, plain(16, Layer.of(64, 3)))) {
            Request parent = model.add();
            new ModelStep(model, List.of(parent), 20).run(tensors);
            List<Request> both = List.of(parent, model.fork(parent));
            expectRefusal(OutOfPagesException.class, "needs 2 and 1 are free", () -> new ModelStep(model, both, 1, 13));
            model.expectSameBookkeeping();
            new ModelStep(model, both, 1, 12).run(tensors); // one copies the shared page, and the other keeps it
        }
    }

    private static void oneLayerFull(Device device, Tensors tensors) {
        List<Layer> layers = List.of(Layer.of(64, 3).window(4, 0), Layer.of(64, 5));
        try (CacheModel model =
                new CacheModel(device, new CacheSettings(DType.BF16, CacheFormat.PLAIN, 4, 0, layers))) {
            List<Request> batch = List.of(model.add());
            for (int i = 0; i < 5; i++) {
                new ModelStep(model, batch, 4).run(tensors);
            }
            expectRefusal(OutOfPagesException.class, "needs 1 and 0 are free", () -> new ModelStep(model, batch, 1));
            model.expectSameBookkeeping();
            model.truncate(batch.getFirst(), 16);
            new ModelStep(model, batch, 3).run(tensors);
        }
    }

    private static void window(Device device, Tensors tensors) {
        try (CacheModel model = new CacheModel(device, plain(16, Layer.of(64, 5).window(20, 3)))) {
            Request request = model.add();
            for (int i = 0; i < 10; i++) {
                new ModelStep(model, List.of(request), 19).run(tensors);
            }
            Step step = model.cache.step(List.of(request.sequence));
            expectRefusal(
                    IllegalArgumentException.class,
                    "released",
                    () -> Attention.causal().plan(step));
        }
    }

    private static void rollback(Device device, Tensors tensors) {
        List<Layer> layers = List.of(Layer.of(64, 5).window(7, 0));
        try (CacheModel model =
                new CacheModel(device, new CacheSettings(DType.BF16, CacheFormat.PLAIN, 4, 4, layers))) {
            List<Request> batch = List.of(model.add());
            new ModelStep(model, batch, 20).run(tensors);
            for (int round = 0; round < 5; round++) {
                for (int i = 0; i < 5; i++) {
                    new ModelStep(model, batch, 1).run(tensors);
                }
                model.truncate(batch.getFirst(), 21 + round);
            }
            expectRefusal(
                    IllegalArgumentException.class,
                    "deeper rollback",
                    () -> batch.getFirst().sequence.truncate(20));
        }
    }

    private static void cascade(Device device, Tensors tensors) {
        try (KvCache cache = KvCache.builder(device)
                .layers(2)
                .heads(4, 2, 64)
                .pages(40, 16)
                .maxStepTokens(200)
                .build()) {
            Sequence root = cache.newSequence();
            Tensor prompt = tensors.normal(150, 2, 64);
            Step first = cache.step(List.of(root), 150);
            first.append(0, prompt, prompt);
            first.append(1, prompt, prompt);
            Step step = cache.step(List.of(root, root.fork(), root.fork()));
            Tensor sinks = tensors.own(device.tensor(DType.F32, new float[] {0, 0, 0, 0, 5, 6, 7, 8}, 2, 4));
            StepPlan plan = Attention.causal().sinks(sinks).cascade().plan(step);
            expect(plan.toString().contains("3 query tokens read a shared prefix"), "nothing was shared: " + plan);
            Tensor q = tensors.normal(3, 4, 64);
            Tensor token = tensors.normal(3, 2, 64);
            Result result = new Result(tensors.normal(3, 4, 64), tensors.zeros(DType.F32, 4, 3));
            step.append(1, token, token);
            plan.run(1, q, result.out(), result.lse());
            Tensor keys = tensors.normal(3, 151, 2, 64);
            for (int b = 0; b < 3; b++) {
                keys.select(0, b).slice(0, 0, 150).copyFrom(prompt.toFloatArray());
                keys.select(0, b).select(0, 150).copyFrom(token.select(0, b).toFloatArray());
            }
            Case expected = Tensors.asCase(Map.of(), q, keys, keys);
            expected.tensors().put("cu_seqlens_q", HostArray.starts(1, 1, 1));
            expected.tensors().put("sinks", HostArray.of(Arena.ofAuto(), sinks.select(0, 1)));
            Expectations.expectAccurate(expected, result, "cascade");
        }
    }

    private static void misuse(Device device, Tensors tensors) {
        Tensor x = tensors.normal(1, 2, 64);
        Tensor out = tensors.normal(1, 2, 64);
        KvCache cache = KvCache.builder(device)
                .layers(2)
                .heads(2, 2, 64)
                .pages(8, 16)
                .maxStepTokens(8)
                .build();
        Sequence sequence = cache.newSequence();
        try (cache) {
            expectRefusal(IllegalArgumentException.class, "twice", () -> cache.step(List.of(sequence, sequence)));
            expectRefusal(IllegalArgumentException.class, "maxStepTokens", () -> cache.step(List.of(sequence), 9));
            Step step = cache.step(List.of(sequence));
            StepPlan plan = Attention.causal().plan(step);
            expectRefusal(IllegalStateException.class, "append first", () -> plan.run(0, x, out));
            expectRefusal(IllegalStateException.class, "before forking", sequence::fork);
            expectRefusal(IllegalArgumentException.class, "no layer 2", () -> step.append(2, x, x));
            expectRefusal(IllegalArgumentException.class, "k must be", () -> step.append(0, x.slice(1, 0, 1), x));
            expectRefusal(IllegalStateException.class, "before saving", sequence::save);
            expectRefusal(IllegalStateException.class, "before its plans", () -> step.padTo(2));
            expectRefusal(IllegalStateException.class, "has no trees", () -> step.accept(0));
            sequence.truncate(0);
            expectRefusal(IllegalStateException.class, "step has ended", () -> step.append(0, x, x));
            Step drafts = cache.step(List.of(sequence), 2);
            expectRefusal(IllegalArgumentException.class, "from 2 to 8 rows", () -> drafts.padTo(9));
            expectRefusal(IllegalStateException.class, "no rotary", () -> drafts.positions(new int[] {0, 0}));
            expectRefusal(IllegalArgumentException.class, "1 parents", () -> drafts.trees(new int[] {-1}));
            expectRefusal(IllegalArgumentException.class, "parent", () -> drafts.trees(new int[] {1, -1}));
            expectRefusal(
                    IllegalStateException.class,
                    "before accepting",
                    () -> drafts.trees(new int[] {-1, -1}).accept(1));
        }
        expectRefusal(IllegalStateException.class, "cache is closed", sequence::length);
    }
}
