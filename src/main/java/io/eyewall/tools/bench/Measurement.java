package io.eyewall.tools.bench;

import io.eyewall.BackwardPlan;
import io.eyewall.Device;
import io.eyewall.Gradients;
import io.eyewall.Plan;
import io.eyewall.Result;
import io.eyewall.internal.memory.Coding;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.GradientAccuracy;
import io.eyewall.tools.cases.LoadedCase;
import io.eyewall.tools.cases.Verdict;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.OptionalDouble;
import java.util.stream.DoubleStream;

/**
 * One benchmark case on one device.
 *
 * @param quantiseMillis what quantising the inputs takes, which the other times leave out
 * @param flops empty when a mask hides scores, as only the window's pairs are counted
 * @param cachedBytes the keys and values that some query sees
 */
public record Measurement(
        String spec,
        String device,
        String plan,
        double medianMillis,
        double wallMillis,
        double planMillis,
        OptionalDouble quantiseMillis,
        OptionalDouble flops,
        double cachedBytes,
        Verdict accuracy) {

    /** As in Triton's {@code do_bench}. */
    private static final double WARM_UP_MILLIS = 25;

    private static final double TIMED_MILLIS = 100;

    /** What clearing the cache adds to a repeat, which {@code do_bench} counts in those times. */
    private static final double FLUSH_MILLIS = 0.08;

    /** The JIT needs far longer than a GPU to reach full speed. */
    private static final double CPU_SLOWDOWN = 20;

    public static Measurement take(Device device, Spec spec) {
        try (Arena arena = Arena.ofShared()) {
            Case source = spec.maker().make(arena, 1);
            try (LoadedCase loaded = new LoadedCase(device, source)) {
                return source.has("dout")
                        ? backward(device, spec, source, loaded)
                        : forward(device, spec, source, loaded);
            }
        }
    }

    private static Measurement forward(Device device, Spec spec, Case source, LoadedCase loaded) {
        long start = System.nanoTime();
        try (Plan plan = loaded.plan()) {
            double planMillis = (double) (System.nanoTime() - start) / 1e6;
            try (Result result = plan.run(loaded.q(), loaded.k(), loaded.v())) {
                boolean quantises = source.options().coding() != Coding.NONE;
                List<Device.Timing> timings = time(
                        device,
                        quantises
                                ? () -> plan.runQuantised(result.out(), result.lse())
                                : () -> plan.run(loaded.q(), loaded.k(), loaded.v(), result.out(), result.lse()));
                OptionalDouble quantiseMillis = quantises
                        ? OptionalDouble.of(median(
                                time(device, () -> plan.quantise(loaded.q(), loaded.k(), loaded.v())).stream()
                                        .mapToDouble(Device.Timing::deviceMillis)))
                        : OptionalDouble.empty();
                return of(
                        spec,
                        device,
                        plan.toString(),
                        timings,
                        planMillis,
                        quantiseMillis,
                        Work.of(source, result.out()),
                        Accuracy.of(source, result, 3, 3));
            }
        }
    }

    private static Measurement backward(Device device, Spec spec, Case source, LoadedCase loaded) {
        long start = System.nanoTime();
        try (BackwardPlan plan = loaded.planBackward()) {
            double planMillis = (double) (System.nanoTime() - start) / 1e6;
            try (Result result = loaded.forward();
                    Gradients gradients = plan.run(loaded.q(), loaded.k(), loaded.v(), result, loaded.dout())) {
                List<Device.Timing> timings = time(
                        device, () -> plan.run(loaded.q(), loaded.k(), loaded.v(), result, loaded.dout(), gradients));
                Accuracy forward = Accuracy.of(source, result, 3, 3);
                return of(
                        spec,
                        device,
                        plan.toString(),
                        timings,
                        planMillis,
                        OptionalDouble.empty(),
                        Work.of(source, result.out()),
                        forward.holds() ? GradientAccuracy.sampled(source, result, gradients) : forward);
            }
        }
    }

    private static Measurement of(
            Spec spec,
            Device device,
            String plan,
            List<Device.Timing> timings,
            double planMillis,
            OptionalDouble quantiseMillis,
            Work work,
            Verdict accuracy) {
        return new Measurement(
                spec.text(),
                device.name(),
                plan,
                median(timings.stream().mapToDouble(Device.Timing::deviceMillis)),
                median(timings.stream().mapToDouble(Device.Timing::wallMillis)),
                planMillis,
                quantiseMillis,
                work.flops(),
                work.cachedBytes(),
                accuracy);
    }

    public OptionalDouble teraflops() {
        return flops.stream().map(count -> count / medianMillis / 1e9).findFirst();
    }

    public double gigabytesPerSecond() {
        return cachedBytes / medianMillis / 1e6;
    }

    private static List<Device.Timing> time(Device device, Runnable call) {
        double slowdown = device.name().startsWith("cpu") ? CPU_SLOWDOWN : 1;
        double each = millisEach(device.time(call, 1));
        for (double spent = 0; spent < WARM_UP_MILLIS * slowdown; ) {
            int repeats = (int) Math.ceil(WARM_UP_MILLIS / each);
            each = millisEach(device.time(call, repeats));
            spent += each * repeats;
        }
        return device.time(call, Math.max(3, (int) (TIMED_MILLIS * slowdown / each)));
    }

    private static double millisEach(List<Device.Timing> timings) {
        return FLUSH_MILLIS
                + median(timings.stream().mapToDouble(each -> Math.max(each.deviceMillis(), each.wallMillis())));
    }

    private static double median(DoubleStream values) {
        double[] sorted = values.sorted().toArray();
        return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
    }
}
