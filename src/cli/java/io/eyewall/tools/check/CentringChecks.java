package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;

import io.eyewall.Attention;
import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.Result;
import io.eyewall.Rotary;
import io.eyewall.Scope;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.CaseMaker.Extra;
import io.eyewall.tools.cases.LoadedCase;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Quantising keys that share a large offset, as real models' do. */
final class CentringChecks {
    /** The most error, in the order of {@link FormatChecks#QUANTISINGS}. */
    private static final List<Double> FLOORS = List.of(0.10, 0.08, 0.30);

    private static final int SIZE = 128;
    private static final int TOKENS = 600;
    private static final int PROMPT = 530;

    private CentringChecks() {}

    static List<Check> all() {
        List<Check> checks = new ArrayList<>();
        for (int i = 0; i < FLOORS.size(); i++) {
            Map<String, String> options = FormatChecks.QUANTISINGS.get(i);
            double floor = FLOORS.get(i);
            String name = "offsets: " + options.entrySet().iterator().next() + ", ";
            Supplier<CaseMaker> base = () -> new CaseMaker().options(options).offset(4);
            Supplier<CaseMaker> mixed =
                    () -> ServingChecks.mixed().options(options).offset(4).causal();
            checks.addAll(List.of(
                    new Check(
                            name + "the error stays low",
                            device -> Stream.of(4, SIZE)
                                    .forEach(channels -> expectLoss(
                                            device,
                                            base.get()
                                                    .heads(4, 1, SIZE)
                                                    .uniform(1, 70, TOKENS)
                                                    .offset(channels),
                                            floor))),
                    Check.of(
                            name + "lse and sinks are right",
                            mixed.get().paged(16).with(Extra.SINKS).option("window", "37,0"),
                            mixed.get().raggedKeys().with(Extra.SINKS).option("splits", 3),
                            base.get()
                                    .queries(1, 2, 1, 1, 1, 1)
                                    .keys(1, 2, 24, 25, 26, 0)
                                    .raggedKeys(),
                            base.get()
                                    .queries(1, 1, 3)
                                    .keys(150, 140, 170)
                                    .paged(16)
                                    .sharing(8)
                                    .option("cascade", !options.containsKey("fp8")),
                            base.get().dtype(DType.F32).heads(2, 1, 300, 7).uniform(1, 70, 100)),
                    Check.of(
                            name + "score steps see true scores",
                            mixed.get().raggedKeys().with(Extra.SINKS).option("softcap", 30),
                            base.get().uniform(2, 70, 200).with(Extra.BIAS))));
        }
        checks.add(new Check(
                "offsets: a cache's error stays low under rotary", Tensors.with(CentringChecks::underRotary)));
        return checks;
    }

    private static void expectLoss(Device device, CaseMaker maker, double floor) {
        Case source = maker.make(Arena.ofAuto(), 1);
        try (Scope _ = device.scope();
                LoadedCase loaded = new LoadedCase(device, source)) {
            Accuracy accuracy = Accuracy.of(source, loaded.plan().run(loaded.q(), loaded.k(), loaded.v()));
            expect(accuracy.holds() && accuracy.loss() <= floor, maker + ": " + accuracy + ", loss " + accuracy.loss());
        }
    }

    /** The offset is in slow pairs, where models keep theirs. The plain cache stands for the truth. */
    private static void underRotary(Device device, Tensors tensors) {
        Tensor qkv = tensors.normal(TOKENS, 6, SIZE);
        float[] values = qkv.toFloatArray();
        for (int token = 0; token < TOKENS; token++) {
            for (int channel : new int[] {52, 59, 120, 127}) {
                values[(token * 6 + 4) * SIZE + channel] += 150;
            }
        }
        qkv.copyFrom(values);
        Result plain = attend(device, CacheFormat.PLAIN, qkv, tensors);
        for (CacheFormat format : List.of(CacheFormat.FP8, CacheFormat.FP4)) {
            Result result = attend(device, format, qkv, tensors);
            double floor = FLOORS.get(format == CacheFormat.FP8 ? 1 : 2);
            double loss = distance(result.out(), plain.out())
                    / distance(plain.out(), tensors.zeros(DType.F32, plain.out().shape()));
            double lseError = distance(result.lse(), plain.lse());
            expect(loss <= floor && lseError <= floor, format + " loses " + loss + ", and " + lseError + " of lse");
        }
    }

    /** Of the tokens after the prompt. */
    private static Result attend(Device device, CacheFormat format, Tensor qkv, Tensors tensors) {
        try (KvCache cache = KvCache.builder(device)
                .format(format)
                .heads(4, 1, SIZE)
                .pages(40, 16)
                .maxStepTokens(PROMPT)
                .rotary(Rotary.halves(SIZE, 1e6))
                .build()) {
            List<Sequence> batch = List.of(cache.newSequence());
            Tensor prompt = qkv.slice(0, 0, PROMPT);
            cache.step(batch, PROMPT).append(0, prompt.slice(1, 4, 5), prompt.slice(1, 5, 6));
            Tensor rest = tensors.own(qkv.slice(0, PROMPT, TOKENS).convert(DType.BF16));
            Step step = cache.step(batch, TOKENS - PROMPT);
            step.rotate(rest.slice(1, 0, 4));
            step.append(0, rest.slice(1, 4, 5), rest.slice(1, 5, 6));
            Result result = new Result(
                    tensors.zeros(DType.BF16, step.rows(), 4, SIZE), tensors.zeros(DType.F32, 4, step.rows()));
            Attention.causal().plan(step).run(0, rest.slice(1, 0, 4), result.out(), result.lse());
            return result;
        }
    }

    /** The RMS of the difference. */
    private static double distance(Tensor a, Tensor b) {
        float[] x = a.toFloatArray();
        float[] y = b.toFloatArray();
        return Math.sqrt(IntStream.range(0, x.length)
                .mapToDouble(i -> Math.pow(x[i] - y[i], 2))
                .average()
                .orElseThrow());
    }
}
