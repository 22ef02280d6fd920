package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;
import static io.eyewall.tools.check.Expectations.expectRefusal;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Kernels;
import io.eyewall.KvCache;
import io.eyewall.Plan;
import io.eyewall.Replay;
import io.eyewall.Result;
import io.eyewall.Rotary;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.StepPlan;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.CaseMaker;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Replays, threads, and a decode loop's steady state. */
final class StreamChecks {
    private static final int LAYERS = 2;
    private static final int THREADS = 4;

    private StreamChecks() {}

    static List<Check> all() {
        return List.of(
                new Check("stream: a replay gives the bits of plain calls", Tensors.with(StreamChecks::replay)),
                new Check(
                        "stream: a replay keeps a recording for each size, and padded steps share one",
                        Tensors.with(StreamChecks::changingBatch)),
                new Check(
                        "stream: a replay refuses to wait or to use a closed tensor",
                        Tensors.with(StreamChecks::replayMisuse)),
                new Check(
                        "stream: threads share a device, a plan and tensors", Tensors.with(StreamChecks::sharedDevice)),
                new Check("stream: threads each open the device", StreamChecks::ownDevices),
                new Check("stream: 300 decode steps compile and allocate nothing", device -> steadyState(device, 300)));
    }

    private static KvCache newCache(Device device) {
        return KvCache.builder(device)
                .layers(LAYERS)
                .heads(4, 2, 64)
                .pages(256, 16)
                .rotary(Rotary.halves(64, 1e4))
                .maxStepTokens(400)
                .build();
    }

    private static void replay(Device device, Tensors tensors) {
        Tensor source = tensors.normal(400, 8, 64);
        Tensor q = tensors.normal(400, 4, 64);
        Tensor out = tensors.normal(LAYERS, 400, 4, 64);
        Consumer<List<StepPlan>> body = plans -> {
            Step step = plans.getFirst().step();
            Tensor tokens = source.slice(0, 0, step.tokens());
            for (int layer = 0; layer < LAYERS; layer++) {
                step.rotate(q.slice(0, 0, step.tokens()));
                step.append(layer, tokens.slice(1, 2L * layer, 2L * layer + 2), tokens.slice(1, 6, 8));
                plans.get(layer)
                        .run(
                                layer,
                                q.slice(0, 0, step.tokens()),
                                out.select(0, layer).slice(0, 0, step.tokens()));
            }
        };
        try (KvCache plain = newCache(device);
                KvCache replayed = newCache(device);
                Replay replay = new Replay(device, body)) {
            List<Sequence> a = List.of(plain.newSequence(), plain.newSequence());
            List<Sequence> b = List.of(replayed.newSequence(), replayed.newSequence());
            for (int i = 0; i < 24; i++) {
                int[] counts = i % 12 == 0 ? new int[] {370, 9} : new int[] {1, 1};
                tensors.refill(source.slice(0, 0, 2));
                float[] queries = q.toFloatArray();
                body.accept(plans(plain.step(a, counts)));
                float[] expected = out.toFloatArray();
                q.copyFrom(queries);
                Expectations.fill(out.slice(1, 0, 2), Float.NaN);
                replay.run(plans(replayed.step(b, counts)).toArray(StepPlan[]::new));
                expect(Arrays.equals(expected, out.toFloatArray()), "step " + i + " differs when replayed");
            }
            int recordings = replay.recordings();
            // On tornado a step that comes only once, as the two long ones do, is not recorded.
            int least = device.stream().isPresent() ? 2 : 1;
            expect(
                    device.kernels() == Kernels.EMITTED ? least <= recordings && recordings <= 8 : recordings == 0,
                    "it recorded " + recordings + " times");
        }
    }

    private static void changingBatch(Device device, Tensors tensors) {
        Tensor q = tensors.normal(32, 4, 64);
        Tensor token = tensors.normal(32, 2, 64);
        Tensor out = tensors.normal(32, 4, 64);
        Tensor sinks = tensors.own(device.tensor(DType.F32, new float[] {0, 1, 2, 3, 4, 5, 6, 7}, LAYERS, 4));
        Consumer<List<StepPlan>> body = plans -> {
            Step step = plans.getFirst().step();
            Tensor rows = token.slice(0, 0, step.rows());
            for (int layer = 0; layer < LAYERS; layer++) {
                step.append(layer, rows, rows);
                plans.getFirst()
                        .sinks(sinks.select(0, layer))
                        .run(layer, q.slice(0, 0, step.rows()), out.slice(0, 0, step.rows()));
            }
        };
        for (boolean padded : new boolean[] {false, true}) {
            try (KvCache cache = newCache(device);
                    Replay replay = new Replay(device, body)) {
                List<Sequence> all =
                        Stream.generate(cache::newSequence).limit(32).toList();
                for (int i = 0; i < 10; i++) {
                    int size = 32 - i % 2;
                    tensors.refill(token.slice(0, 0, 1));
                    Step step = cache.step(all.subList(0, size)).padTo(padded ? 32 : size);
                    StepPlan plan = Attention.causal().plan(step);
                    replay.run(plan);
                    float[] replayed = out.slice(0, 0, size).toFloatArray();
                    Expectations.fill(out.slice(0, 0, size), Float.NaN);
                    body.accept(List.of(plan));
                    expect(Arrays.equals(replayed, out.slice(0, 0, size).toFloatArray()), "step " + i + " differs");
                }
                expect(
                        replay.recordings() == (device.kernels() != Kernels.EMITTED ? 0 : padded ? 1 : 2),
                        "it recorded " + replay.recordings() + " times");
            }
        }
    }

    private static List<StepPlan> plans(Step step) {
        return List.of(
                Attention.causal().plan(step), Attention.causal().window(50, 0).plan(step));
    }

    private static void replayMisuse(Device device, Tensors tensors) {
        Tensor token = tensors.normal(1, 2, 64);
        try (KvCache cache = newCache(device);
                Replay waits = new Replay(device, _ -> device.synchronize());
                Replay appends =
                        new Replay(device, plans -> plans.getFirst().step().append(0, token, token))) {
            StepPlan plan = Attention.causal().plan(cache.step(List.of(cache.newSequence())));
            expectRefusal(IllegalStateException.class, "a replay may only", () -> waits.run(plan));
            List<Object> asked = new ArrayList<>();
            try (Replay asks = new Replay(device, _ -> asked.addAll(List.of(token.address(), device.stream())))) {
                asks.run(plan);
            }
            expect(asked.equals(List.of(token.address(), device.stream())), "a replay's body was told " + asked);
            appends.run(plan);
            token.close();
            expectRefusal(IllegalStateException.class, "is closed", () -> appends.run(plan));
        }
    }

    private static void sharedDevice(Device device, Tensors tensors) {
        Tensor k = tensors.normal(1, 900, 2, 64);
        List<Tensor> queries = Stream.generate(() -> tensors.normal(1, 20, 2, 64))
                .limit(THREADS)
                .toList();
        try (Plan plan = Attention.causal().splits(3).plan(queries.getFirst(), k, k)) {
            List<Result> expected =
                    queries.stream().map(q -> tensors.own(plan.run(q, k, k))).toList();
            inParallel(THREADS, thread -> {
                for (int i = 0; i < 10; i++) {
                    try (Result result = plan.run(queries.get(thread), k, k)) {
                        Expectations.expectSameBits(expected.get(thread).out(), result.out(), "thread " + thread);
                    }
                }
            });
        }
    }

    private static void ownDevices(Device device) {
        inParallel(2, thread -> {
            try (Device own = Device.open(device.name(), device.profile(), device.kernels())) {
                Expectations.expectAccurate(
                        own, new CaseMaker().uniform(2, 60 + thread, 300).causal());
            }
        });
    }

    static void inParallel(int threads, IntConsumer work) {
        try (ExecutorService pool = Executors.newFixedThreadPool(threads)) {
            IntStream.range(0, threads)
                    .mapToObj(thread -> CompletableFuture.runAsync(() -> work.accept(thread), pool))
                    .toList()
                    .forEach(CompletableFuture::join);
        }
    }

    /** Requests grow, end and start again. After the first tenth of the steps, nothing may be compiled or kept. */
    static void steadyState(Device device, int steps) {
        try (KvCache cache = newCache(device);
                Tensors tensors = new Tensors(device, DType.BF16)) {
            Tensor q = tensors.normal(3, 4, 64);
            Tensor token = tensors.normal(3, 2, 64);
            Tensor out = tensors.normal(3, 4, 64);
            List<Sequence> batch =
                    new ArrayList<>(Stream.generate(cache::newSequence).limit(3).toList());
            int lifetime = Math.min(steps / 30, 300);
            IntConsumer decode = i -> {
                if (i % lifetime == 0) {
                    batch.set(i / lifetime % 3, cache.newSequence()).close();
                }
                Step step = cache.step(batch);
                StepPlan plan = Attention.causal().plan(step);
                // Tensors come and go, so that memory which is freed twice, or never, would show.
                try (Tensor passing = i % 10 == 0 ? device.zeros(DType.BF16, 3, 2, 64) : null) {
                    step.append(0, token, passing == null ? token : passing);
                }
                plan.run(0, q, out);
            };
            IntStream.range(0, steps / 10).forEach(decode);
            Device.Usage before = device.usage();
            long heapBefore = liveHeap();
            IntStream.range(steps / 10, steps).forEach(decode);
            expect(device.usage().equals(before), before + " became " + device.usage());
            long growth = liveHeap() - heapBefore;
            expect(growth < 1 << 20, "the heap grew by " + growth + " bytes");
        }
    }

    private static long liveHeap() {
        ManagementFactory.getMemoryMXBean().gc();
        return ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getType() == MemoryType.HEAP && pool.getCollectionUsage() != null)
                .mapToLong(pool -> pool.getCollectionUsage().getUsed())
                .sum();
    }
}
