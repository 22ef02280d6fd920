package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;
import static io.eyewall.tools.check.Expectations.expectRefusal;

import io.eyewall.Attention;
import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.Plan;
import io.eyewall.Result;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.HostArray;
import io.eyewall.tools.cases.LoadedCase;
import io.eyewall.tools.cases.Minifloat;
import io.eyewall.tools.cases.Reference;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** The small float types, and keys and values stored in the cache formats. {@link CacheChecks} has the cache itself. */
final class FormatChecks {
    /** Each way of quantising, as a case's option and its value. */
    static final List<Map<String, String>> QUANTISINGS =
            List.of(Map.of("fp8", "true"), Map.of("kv-format", "fp8"), Map.of("kv-format", "fp4"));

    private FormatChecks() {}

    static List<Check> all() {
        List<Check> checks = new ArrayList<>();
        for (DType small : List.of(DType.E4M3, DType.E5M2, DType.E2M1)) {
            checks.add(new Check(
                    "formats: every code of " + small + ", and every 16-bit value to it",
                    Tensors.with((device, tensors) -> conversions(device, tensors, small))));
        }
        for (Map<String, String> options : QUANTISINGS) {
            String name = "formats: " + options.entrySet().iterator().next() + ", ";
            Supplier<CaseMaker> base = () -> new CaseMaker().options(options);
            checks.addAll(List.of(
                    Check.of(
                            name + "head size 64",
                            ServingChecks.mixed().options(options).paged(16).causal(),
                            ServingChecks.mixed()
                                    .options(options)
                                    .paged(3)
                                    .causal()
                                    .option("window", "37,0"),
                            ServingChecks.mixed().options(options).raggedKeys().option("splits", 3),
                            base.get().uniform(2, 40, 0),
                            base.get().uniform(2, 0, 9),
                            base.get().uniform(1, 300, 40).causal()),
                    sized(
                            name + "F16, head size 128",
                            () -> base.get().dtype(DType.F16).heads(4, 1, 128)),
                    sized(name + "head size 256", () -> base.get().heads(2, 1, 256)),
                    sized(name + "keys of 72, values of 40", () -> base.get().heads(5, 1, 72, 40)),
                    sized(
                            name + "F32, keys of 300, values of 7",
                            () -> base.get().dtype(DType.F32).heads(2, 1, 300, 7)),
                    new Check(name + "each value gets its nearest code", device -> nearestCodes(device, options)),
                    new Check(name + "zero blocks and huge outliers", device -> extremes(device, options)),
                    new Check(name + "a NaN or infinity in a live input shows", device -> liveNan(device, options)),
                    new Check(name + "the mean of 128K equal values", device -> longMean(device, options))));
        }
        checks.add(new Check("formats: misuse is refused", Tensors.with(FormatChecks::misuse)));
        return checks;
    }

    private static Check sized(String name, Supplier<CaseMaker> base) {
        return Check.of(
                name, base.get().uniform(1, 70, 700).causal(), base.get().uniform(2, 1, 333));
    }

    private static void conversions(Device device, Tensors tensors, DType small) {
        short[] halves = new short[1 << 16];
        byte[] codes = new byte[Minifloat.of(small).codes()];
        IntStream.range(0, halves.length).forEach(i -> halves[i] = (short) i);
        IntStream.range(0, codes.length).forEach(i -> codes[i] = (byte) i);
        Tensor everyCode = tensors.own(device.copyOf(small, MemorySegment.ofArray(codes), codes.length));
        float[] values = everyCode.toFloatArray();
        float[] aroundMidpoints = new float[3 * values.length];
        for (int i = 0; i < aroundMidpoints.length; i++) {
            float midpoint = (values[i / 3] + values[(i / 3 + 1) % values.length]) / 2;
            aroundMidpoints[i] = i % 3 == 0 ? midpoint : i % 3 == 1 ? Math.nextUp(midpoint) : Math.nextDown(midpoint);
        }
        for (DType wide : List.of(DType.F16, DType.BF16, DType.F32)) {
            Tensor source = tensors.own(
                    wide == DType.F32
                            ? device.tensor(wide, aroundMidpoints, aroundMidpoints.length)
                            : device.copyOf(wide, MemorySegment.ofArray(halves), halves.length));
            float[] wideValues = source.toFloatArray();
            HostArray nearest = HostArray.allocate(Arena.ofAuto(), small, source.shape());
            IntStream.range(0, wideValues.length).forEach(i -> nearest.set(i, wideValues[i]));
            Expectations.expectSameBits(
                    tensors.own(device.copyOf(small, nearest.data(), source.shape())),
                    tensors.own(source.convert(small)),
                    "from " + wide);
            Expectations.expectSameBits(everyCode, tensors.own(everyCode.convert(wide)), "to " + wide);
        }
    }

    /** A query that sees one key gives that key's value back. A wrong code is off by 6% or more. Values fall to where scales run out. */
    private static void nearestCodes(Device device, Map<String, String> options) {
        Case source = new CaseMaker()
                .options(options)
                .uniform(1, 300, 300)
                .option("window", "0,0")
                .make(Arena.ofAuto(), 1);
        HostArray v = source.get("v");
        LongStream.range(0, v.elements()).forEach(i -> v.set(i, Math.scalb(v.get(i), (int) -(i / 64 % 25))));
        Reference reference = Reference.quantised(source);
        try (LoadedCase loaded = new LoadedCase(device, source);
                Result result = loaded.forward()) {
            float[] out = result.out().toFloatArray();
            for (int row = 0; row < 600; row++) {
                double[] expected = reference.row(0, row % 2, row / 2, x -> x).out();
                for (int c = 0; c < 64; c++) {
                    expect(
                            Math.abs(out[row * 64 + c] - expected[c]) <= 0.012 * Math.abs(expected[c]),
                            "got " + out[row * 64 + c] + " for " + expected[c]);
                }
            }
        }
    }

    private static void extremes(Device device, Map<String, String> options) {
        for (int queries : List.of(1, 150)) {
            Case source = new CaseMaker()
                    .options(options)
                    .heads(1, 1, 64)
                    .uniform(1, queries, 640)
                    .make(Arena.ofAuto(), 1);
            for (String name : List.of("k", "v")) {
                LongStream.range(0, 128 * 64)
                        .forEach(i -> source.get(name).set(name.equals("k") ? i : 128 * 64 + i, 0));
            }
            source.get("v").set(300 * 64 + 5, 1e4);
            Expectations.expectAccurate(device, source, "zero blocks");
            source.get("q").set(3, 1e5);
            source.get("k").set(400 * 64 + 3, 1e5);
            Expectations.expectAccurate(device, source, "huge scores");
        }
    }

    private static void liveNan(Device device, Map<String, String> options) {
        for (int queries : List.of(1, 40)) {
            for (String name : List.of("q", "k", "v")) {
                Case source = new CaseMaker()
                        .options(options)
                        .uniform(2, queries, 200)
                        .make(Arena.ofAuto(), 1);
                source.get(name).set(0, queries == 1 || name.equals("q") ? Double.NaN : Double.POSITIVE_INFINITY);
                try (LoadedCase loaded = new LoadedCase(device, source);
                        Result result = loaded.forward()) {
                    expect(Float.isNaN(result.out().toFloatArray()[0]), "a NaN in " + name + " was swallowed");
                    expect(
                            Float.isFinite(result.out().select(0, 1).toFloatArray()[0]),
                            "a NaN reached another sequence");
                }
            }
        }
    }

    /** The first query weighs all keys alike, and the others do not. Unsplit, one sum takes them all. */
    private static void longMean(Device device, Map<String, String> options) {
        Case source = new CaseMaker()
                .options(options)
                .dtype(DType.F16)
                .heads(1, 1, 64)
                .uniform(1, 40, 128 << 10)
                .option("splits", 1)
                .make(Arena.ofAuto(), 1);
        LongStream.range(0, 64).forEach(i -> source.get("q").set(i, 0));
        LongStream.range(0, source.get("v").elements())
                .forEach(i -> source.get("v").set(i, 0.7));
        try (LoadedCase loaded = new LoadedCase(device, source);
                Result result = loaded.forward()) {

            for (float mean : result.out().toFloatArray()) {
                expect(Math.abs(mean / source.get("v").get(0) - 1) < 0.01, "the mean of 0.7 came out as " + mean);
            }
        }
    }

    private static void misuse(Device device, Tensors tensors) {
        Tensor x = tensors.normal(1, 200, 2, 64);
        Tensor codes = tensors.zeros(DType.E4M3, 1, 200, 2, 64);
        Tensor one = tensors.zeros(DType.F32, 1);
        Attention fp8 = Attention.full().fp8();
        Map<String, Runnable> calls = Map.of(
                "need their scales", () -> fp8.forward(codes, codes, codes),
                "must be E4M3", () -> fp8.fp8(DType.BF16, one, one, one).forward(x, x, x),
                "k's scales do not broadcast",
                        () -> fp8.fp8(DType.BF16, one, tensors.zeros(DType.F32, 3, 1), one)
                                .forward(codes, codes, codes),
                "cannot be combined", () -> fp8.storedAs(CacheFormat.FP4),
                "FP4 scale must be", () -> Attention.full().storedAsFp4(0, 1),
                "needs the format FP4",
                        () -> KvCache.builder(device)
                                .heads(1, 1, 64)
                                .pages(1, 1)
                                .fp4Scales(new double[] {1}, new double[] {1})
                                .build());
        calls.forEach((cause, call) -> expectRefusal(IllegalArgumentException.class, cause, call));
        try (Plan plan = fp8.plan(x, x, x)) {
            expectRefusal(IllegalStateException.class, "quantise first", () -> plan.runQuantised(x, null));
        }
    }
}
