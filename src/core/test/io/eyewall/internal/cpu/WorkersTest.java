package io.eyewall.internal.cpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.SplittableRandom;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class WorkersTest {
    @AutoClose
    private final Workers workers = new Workers(4);

    @Test
    void everyTaskRunsOnceWhetherHelpersSpinOrSleep() {
        SplittableRandom random = new SplittableRandom(1);
        for (int round = 0; round < 500; round++) {
            int[] runs = new int[random.nextInt(12)];
            LockSupport.parkNanos(random.nextBoolean() ? 0 : 300_000);

            workers.forEach(runs.length, (_, index) -> runs[index]++);

            assertThat(runs).isEqualTo(IntStream.of(runs).map(_ -> 1).toArray());
        }
    }

    @Test
    void aFailureIsThrownAsItIsOnceNoTaskIsRunning() {
        CountDownLatch started = new CountDownLatch(workers.count());
        AtomicInteger ended = new AtomicInteger();
        RuntimeException failure = new IllegalStateException("a helper failed");

        assertThatThrownBy(() -> workers.forEach(workers.count(), (worker, _) -> {
                    started.countDown();
                    while (started.getCount() > 0) {
                        LockSupport.parkNanos(1000);
                    }
                    if (worker == 1) {
                        throw failure;
                    }
                    LockSupport.parkNanos(worker * 10_000_000L);
                    ended.incrementAndGet();
                }))
                .isSameAs(failure);
        assertThat(ended).hasValue(workers.count() - 1);
    }
}
