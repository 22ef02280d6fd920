package io.eyewall.jmh;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.Replay;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.StepPlan;
import io.eyewall.Tensor;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/** What a decode step of a 32-layer model costs the calling thread, at batch 4 with 1,024 keys each, split and merged. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class HostOverhead {
    private static final int LAYERS = 32;
    private static final int BATCH = 4;
    private static final int KEYS = 1024;

    @Param("fastest")
    public String device = "fastest";

    private Device opened;
    private KvCache cache;
    private List<Sequence> sequences;
    private Tensor q;
    private Tensor token;
    private Tensor out;
    private StepPlan plan;
    private Replay replay;

    @Setup
    public void fillCache() {
        opened = Kernels.open(device);
        cache = KvCache.builder(opened)
                .layers(LAYERS)
                .heads(32, 8, 128)
                .pages(BATCH * (KEYS / 16 + 1), 16)
                .build();
        sequences = Stream.generate(cache::newSequence).limit(BATCH).toList();
        Tensor prompts = opened.zeros(DType.BF16, BATCH * KEYS, 8, 128);
        Step prefill = cache.step(sequences, KEYS, KEYS, KEYS, KEYS);
        IntStream.range(0, LAYERS).forEach(layer -> prefill.append(layer, prompts, prompts));
        q = opened.zeros(DType.BF16, BATCH, 32, 128);
        out = opened.zeros(DType.BF16, BATCH, 32, 128);
        token = prompts.slice(0, 0, BATCH);
        replay = new Replay(opened, plans -> {
            for (int layer = 0; layer < LAYERS; layer++) {
                plans.getFirst().step().append(layer, token, token);
                plans.getFirst().run(layer, q, out);
            }
        });
        plan = planStep();
        replay.run(plan);
    }

    /** With a full queue, a launch would wait for the device. */
    @Setup(Level.Invocation)
    public void drain() {
        opened.synchronize();
    }

    @TearDown
    public void close() {
        opened.close();
    }

    @Benchmark
    @OperationsPerInvocation(LAYERS)
    public void runOneLayer() {
        for (int layer = 0; layer < LAYERS; layer++) {
            plan.run(layer, q, out);
        }
    }

    @Benchmark
    public void replayAllLayers() {
        replay.run(plan);
    }

    @Benchmark
    public StepPlan planStep() {
        sequences.forEach(sequence -> sequence.truncate(KEYS));
        return Attention.causal().plan(cache.step(sequences));
    }
}
