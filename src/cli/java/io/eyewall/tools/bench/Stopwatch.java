package io.eyewall.tools.bench;

import io.eyewall.Device;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.IntFunction;
import java.util.function.ToDoubleFunction;

/** Repeats a call for long enough, as Triton's {@code do_bench} does. */
record Stopwatch(boolean onJvm) {
    private static final double WARM_UP_MILLIS = 25;
    private static final double TIMED_MILLIS = 100;

    /** What clearing the cache adds to a repeat, which {@code do_bench} counts in those times. */
    private static final double FLUSH_MILLIS = 0.08;

    /** The JIT needs far longer than a GPU to reach full speed. */
    private static final double JVM_SLOWDOWN = 20;

    /** It counts as done once it has compiled for less than this share of a warm-up, or has had this many. */
    private static final double QUIET_JIT = 0.02;

    private static final int MOST_WARM_UPS = 20;

    static Device.Timing time(Device device, Runnable call) {
        return new Stopwatch(device.name().startsWith("cpu")).time(repeats -> device.time(call, repeats));
    }

    /** The median of each kind of time. {@code timer} times so many runs. */
    Device.Timing time(IntFunction<List<Device.Timing>> timer) {
        return time(timer, Stopwatch::jitMillis);
    }

    /** {@code jitMillis} is the time spent compiling so far, by every JVM that takes part. */
    Device.Timing time(IntFunction<List<Device.Timing>> timer, DoubleSupplier jitMillis) {
        double slowdown = onJvm ? JVM_SLOWDOWN : 1;
        double each = millisEach(timer.apply(1));
        boolean warm = false;
        for (int round = 0; !warm && round < MOST_WARM_UPS; round++) {
            double compiling = jitMillis.getAsDouble();
            double spent = 0;
            while (spent < WARM_UP_MILLIS * slowdown) {
                int repeats = (int) Math.ceil(WARM_UP_MILLIS / each);
                each = millisEach(timer.apply(repeats));
                spent += each * repeats;
            }
            warm = !onJvm || jitMillis.getAsDouble() - compiling < QUIET_JIT * spent;
        }
        List<Device.Timing> timings = timer.apply(Math.max(3, (int) (TIMED_MILLIS * slowdown / each)));
        return new Device.Timing(
                median(timings, Device.Timing::deviceMillis), median(timings, Device.Timing::wallMillis));
    }

    static double jitMillis() {
        return (double) ManagementFactory.getCompilationMXBean().getTotalCompilationTime();
    }

    private static double millisEach(List<Device.Timing> timings) {
        return FLUSH_MILLIS + median(timings, each -> Math.max(each.deviceMillis(), each.wallMillis()));
    }

    private static double median(List<Device.Timing> timings, ToDoubleFunction<Device.Timing> millis) {
        return median(timings.stream().mapToDouble(millis).toArray());
    }

    static double median(double[] millis) {
        double[] sorted = Arrays.stream(millis).sorted().toArray();
        return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
    }
}
