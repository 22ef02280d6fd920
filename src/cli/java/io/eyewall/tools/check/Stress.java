package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;

import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import java.time.Duration;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Random calls of every kind, from several threads on one device. */
public final class Stress {
    private static final int THREADS = 4;

    /** What the cpu and tornado engines may keep between calls. The cuda engine keeps nothing. */
    private static final long KEPT_BYTES = 1 << 30;

    private Stress() {}

    /** {@code progress} hears of each wrong call as it happens, and at the end how many there were. */
    public static Check lasting(Duration duration, Consumer<String> progress) {
        return new Check("stress: random calls from " + THREADS + " threads are right and leak nothing", device -> {
            long before = device.usage().bytes();
            long end = System.nanoTime() + duration.toNanos();
            AtomicLong seeds = new AtomicLong();
            AtomicLong wrong = new AtomicLong();
            Runnable calls = () -> {
                while (System.nanoTime() < end) {
                    long seed = seeds.getAndIncrement();
                    try {
                        call(device, seed);
                    } catch (AssertionError | RuntimeException e) {
                        wrong.incrementAndGet();
                        progress.accept("seed " + seed + ": " + e);
                    }
                }
            };
            try (ExecutorService threads = Executors.newFixedThreadPool(THREADS)) {
                Stream.generate(() -> CompletableFuture.runAsync(calls, threads))
                        .limit(THREADS)
                        .toList()
                        .forEach(CompletableFuture::join);
            }
            long grown = device.usage().bytes() - before;
            progress.accept(seeds + " cases, " + wrong + " wrong; the device holds " + grown + " more bytes");
            expect(wrong.get() == 0, wrong + " cases were wrong");
            expect(grown <= (Check.Devices.CUDA.obstacle(device).isEmpty() ? 0 : KEPT_BYTES), grown + " bytes leaked");
        });
    }

    private static void call(Device device, long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        if (random.nextInt(20) == 0) {
            CacheWalk.take(device, CacheChecks.differingLayers(DType.BF16, CacheFormat.PLAIN), true, random);
        } else {
            Expectations.expectAccurate(device, RandomChecks.anything(random));
        }
    }
}
