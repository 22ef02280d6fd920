package io.eyewall.internal.cpu;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Spreads numbered tasks over the calling thread and its helpers, each taking the next task when it is free. */
final class Workers implements AutoCloseable {
    /** Waking a thread takes longer than a short layer's attention, so threads spin this long before they sleep. */
    private static final long SPIN_NANOS = 100_000;

    private final List<Thread> helpers;
    private volatile @Nullable Job current;
    private volatile boolean closed;

    @FunctionalInterface
    interface Task {
        /** {@code worker} is below the number of workers, and no two threads have the same one at a time. */
        void run(int worker, int index);
    }

    /** It is done when its tasks are, so nobody waits for a helper that comes late. */
    private static final class Job {
        private final int tasks;
        private final Task task;
        private final AtomicInteger next = new AtomicInteger();
        private final AtomicInteger finished = new AtomicInteger();
        private final CompletableFuture<Boolean> done = new CompletableFuture<>();
        private volatile @Nullable Throwable failure;

        Job(int tasks, Task task) {
            this.tasks = tasks;
            this.task = task;
        }

        boolean hasTasks() {
            return next.get() < tasks;
        }

        void drain(int worker) {
            int taken = 0;
            for (int index = next.getAndIncrement(); index < tasks; index = next.getAndIncrement(), taken++) {
                try {
                    if (failure == null) {
                        task.run(worker, index);
                    }
                } catch (RuntimeException | Error e) {
                    failure = e;
                }
            }
            if (finished.addAndGet(taken) == tasks) {
                done.complete(true);
            }
        }

        void await() {
            spinUntil(done::isDone);
            done.join();
            switch (failure) {
                case RuntimeException e -> throw e;
                case Error e -> throw e;
                case null, default -> {}
            }
        }
    }

    Workers(int count) {
        helpers = IntStream.range(1, count)
                .mapToObj(worker -> Thread.ofPlatform()
                        .name("eyewall-cpu-" + worker)
                        .daemon()
                        .start(() -> help(worker)))
                .toList();
    }

    int count() {
        return helpers.size() + 1;
    }

    /** Returns only when no task is running, even after a failure or an interrupt: they use the caller's memory. */
    void forEach(int tasks, Task task) {
        Job job = new Job(tasks, task);
        if (tasks > 1) {
            current = job;
            helpers.subList(0, Math.min(tasks - 1, helpers.size())).forEach(LockSupport::unpark);
        }
        job.drain(0);
        current = null;
        job.await();
    }

    @Override
    public void close() {
        closed = true;
        helpers.forEach(LockSupport::unpark);
    }

    private void help(int worker) {
        while (!closed) {
            if (!spinUntil(() -> drainCurrent(worker))) {
                LockSupport.park(this);
            }
        }
    }

    private boolean drainCurrent(int worker) {
        Job job = current;
        if (job == null || !job.hasTasks()) {
            return false;
        }
        job.drain(worker);
        return true;
    }

    @SuppressWarnings("ThreadPriorityCheck") // the thread that it waits for may need this core
    private static boolean spinUntil(BooleanSupplier condition) {
        long start = System.nanoTime();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - start > SPIN_NANOS) {
                return false;
            }
            Thread.yield();
        }
        return true;
    }
}
