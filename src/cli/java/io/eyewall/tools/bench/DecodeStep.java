package io.eyewall.tools.bench;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.Replay;
import io.eyewall.Result;
import io.eyewall.Rotary;
import io.eyewall.Scope;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.StepPlan;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.HostArray;
import java.lang.foreign.Arena;
import java.nio.FloatBuffer;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.Set;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** A model's whole decode step, as its user waits for it: the cache's step, planning, and each layer's rotary, append and attention. */
final class DecodeStep {
    private static final double ROTARY_BASE = 500_000;
    private static final int CHUNK = 4096;

    private final Device device;
    private final Case source;
    private final int layers;
    private final int context;
    private final boolean changing;
    private final KvCache cache;
    private final List<Sequence> sequences;
    private final Tensor k;
    private final Tensor v;

    // Each layer's.
    private final List<Tensor> queries;
    private final List<Result> results;

    private final Replay replay;
    private String plan = "";
    private double planMillis;
    private int steps;

    /** Every layer has the case's keys, in pages of its own. */
    private DecodeStep(Device device, Case source, Spec.StepSize size) {
        this.device = device;
        this.source = source;
        layers = size.layers();
        changing = size.changing();
        HostArray q = source.get("q");
        HostArray keys = source.get("k");
        DType dtype = q.dtype().orElseThrow();
        int batch = (int) keys.size(0);
        int dim = (int) q.size(2);
        context = (int) keys.size(1);
        cache = KvCache.builder(device)
                .dtype(dtype)
                .layers(layers)
                .heads((int) q.size(1), (int) keys.size(2), dim)
                .pages(Math.multiplyExact(batch, Math.ceilDiv(context, size.pageSize())), size.pageSize())
                .maxStepTokens(Math.max(batch, CHUNK))
                .rotary(Rotary.halves(dim, ROTARY_BASE))
                .build();
        sequences = Stream.generate(cache::newSequence).limit(batch).toList();
        k = device.copyOf(dtype, keys.data(), keys.sizes());
        v = device.copyOf(dtype, source.get("v").data(), keys.sizes());
        queries = Stream.generate(() -> device.copyOf(dtype, q.data(), q.sizes()))
                .limit(layers)
                .toList();
        results = Stream.generate(
                        () -> new Result(device.zeros(dtype, q.sizes()), device.zeros(DType.F32, q.size(1), batch)))
                .limit(layers)
                .toList();
        List<Tensor> sinks = Stream.generate(() -> source.get("sinks"))
                .limit(source.has("sinks") ? layers : 0)
                .map(logits -> device.copyOf(DType.F32, logits.data(), logits.sizes()))
                .toList();
        Tensor newKeys = k.select(1, context - 1);
        Tensor newValues = v.select(1, context - 1);
        replay = new Replay(device, plans -> {
            for (int layer = 0; layer < layers; layer++) {
                StepPlan attention =
                        sinks.isEmpty() ? plans.getFirst() : plans.getFirst().sinks(sinks.get(layer));
                attention.step().rotate(queries.get(layer));
                attention.step().append(layer, newKeys, newValues);
                attention.run(
                        layer,
                        queries.get(layer),
                        results.get(layer).out(),
                        results.get(layer).lse());
            }
        });
    }

    /** Both of its times are the wall time. */
    static Measurement measure(Device device, String spec, Case source, Spec.StepSize size) {
        try (Scope _ = device.scope()) {
            DecodeStep step = new DecodeStep(device, source, size);
            step.fill();
            Device.Timing timing = new Stopwatch(true)
                    .time(repeats ->
                            Stream.generate(step::runNext).limit(repeats).toList());
            double launchesMillis = step.timeLaunches();
            Accuracy accuracy = step.judge();
            Work layer = Work.of(source);
            Work work = new Work(
                    OptionalDouble.of(layer.flops().orElseThrow() * size.layers()),
                    layer.cachedBytes() * size.layers(),
                    layer.bytes() * size.layers(),
                    layer.multiplied());
            return new Measurement(
                    spec,
                    step.plan,
                    timing,
                    step.planMillis,
                    OptionalDouble.empty(),
                    OptionalDouble.of(launchesMillis),
                    work,
                    accuracy,
                    "float64");
        }
    }

    private void fill() {
        for (int b = 0; b < sequences.size(); b++) {
            for (int first = 0; first < context - 1; first += CHUNK) {
                int end = Math.min(first + CHUNK, context - 1);
                Step step = cache.step(List.of(sequences.get(b)), end - first);
                for (int layer = 0; layer < layers; layer++) {
                    step.append(
                            layer,
                            k.select(0, b).slice(0, first, end),
                            v.select(0, b).slice(0, first, end));
                }
            }
        }
    }

    private Device.Timing runNext() {
        return run(changing && steps++ % 2 == 1 ? sequences.size() - 1 : sequences.size());
    }

    private StepPlan plan(int batch) {
        return Attention.causal().plan(cache.step(sequences.subList(0, batch)).padTo(sequences.size()));
    }

    private Device.Timing run(int batch) {
        long start = System.nanoTime();
        StepPlan attention = plan(batch);
        long planned = System.nanoTime();
        replay.run(attention);
        device.synchronize();
        double millis = (double) (System.nanoTime() - start) / 1e6;
        planMillis = (double) (planned - start) / 1e6;
        plan = attention.toString();
        takeBack();
        return new Device.Timing(millis, millis);
    }

    private double timeLaunches() {
        StepPlan attention = plan(sequences.size());
        double millis = Stopwatch.time(device, () -> replay.run(attention)).deviceMillis();
        takeBack();
        return millis;
    }

    /** So that every step has the same context. */
    private void takeBack() {
        sequences.forEach(sequence -> sequence.truncate(context - 1));
    }

    /** One more step of each size. The smaller is judged with the larger's last row in its padding. */
    private Accuracy judge() {
        int last = sequences.size() - 1;
        runOnFreshQueries(last + 1);
        Accuracy ofAll = judgeResults();
        if (!changing || !ofAll.holds()) {
            return ofAll;
        }
        float[] out = results.getFirst().out().select(0, last).toFloatArray();
        float[] lse = results.getFirst().lse().select(1, last).toFloatArray();
        runOnFreshQueries(last);
        for (Result result : results) {
            result.out().select(0, last).copyFrom(out);
            result.lse().select(1, last).copyFrom(lse);
        }
        return judgeResults();
    }

    private void runOnFreshQueries(int batch) {
        queries.forEach(q -> q.copyFrom(source.get("q").data()));
        results.forEach(
                result -> result.out().copyFrom(new float[(int) result.out().elements()]));
        run(batch);
    }

    /** Every row of every layer, as layers with equal bits are alike. */
    private Accuracy judgeResults() {
        Map<String, HostArray> tensors = new HashMap<>(source.tensors());
        long kvHeads = source.get("k").size(2);
        tensors.put("q", rotated(source.get("q"), _ -> context - 1L));
        tensors.put("k", rotated(source.get("k"), row -> row / kvHeads % context));
        Case expected = new Case(tensors, source.options(), null);
        Set<List<FloatBuffer>> seen = new HashSet<>();
        List<Accuracy> verdicts = results.stream()
                .filter(result -> seen.add(List.of(
                        FloatBuffer.wrap(result.out().toFloatArray()),
                        FloatBuffer.wrap(result.lse().toFloatArray()))))
                .map(result -> Accuracy.of(expected, result))
                .toList();
        return verdicts.stream().filter(verdict -> !verdict.holds()).findFirst().orElse(verdicts.getFirst());
    }

    private static HostArray rotated(HostArray rows, LongUnaryOperator positionOfRow) {
        HostArray turned = HostArray.allocate(Arena.ofAuto(), rows.dtype().orElseThrow(), rows.sizes());
        int pairs = rows.shape().getLast().intValue() / 2;
        double[] frequencies = IntStream.range(0, pairs)
                .mapToDouble(pair -> Math.pow(ROTARY_BASE, (double) -pair / pairs))
                .toArray();
        LongStream.range(0, rows.elements() / 2 / pairs).parallel().forEach(row -> {
            for (int pair = 0; pair < pairs; pair++) {
                double angle = (double) positionOfRow.applyAsLong(row) * frequencies[pair];
                long at = 2 * row * pairs + pair;
                turned.set(at, rows.get(at) * Math.cos(angle) - rows.get(at + pairs) * Math.sin(angle));
                turned.set(at + pairs, rows.get(at + pairs) * Math.cos(angle) + rows.get(at) * Math.sin(angle));
            }
        });
        return turned;
    }
}
