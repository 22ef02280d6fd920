package io.eyewall.internal.tornado;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.gpu.Visits;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.WorkerGrid;

/** Where an engine's copies and launches go, in order: a queue of its own, or inside a task of a user's graph, that graph's. */
final class Queue implements AutoCloseable {
    /** TornadoVM numbers its plans upwards. */
    private static final AtomicLong NUMBERS = new AtomicLong(-2);

    /** Fewer than TornadoVM remembers. */
    private static final int MOST_TIMED = 128;

    private static final int WINDOW_BYTES = 8 << 20;

    final Accelerator accelerator;
    final Visits visits;
    private final Internals internals;
    private final long own = NUMBERS.getAndDecrement();

    /** The driver gets only this, never the caller's segment, whose bounds and lifetime it could not check. */
    private final Arena arena = Arena.ofShared();

    private final MemorySegment window = arena.allocate(WINDOW_BYTES, 4096);

    /** On its own queue: the last launch that may still be running, or while timing, all of them. */
    private final List<Integer> unfinished = new ArrayList<>();

    private @Nullable Thread lastThread;
    private boolean timing;
    private long kernelNanos;

    Queue(Accelerator accelerator, Visits visits) {
        this.accelerator = accelerator;
        this.visits = visits;
        internals = accelerator.internals;
    }

    void write(long handle, long at, MemorySegment source) {
        inWindows(
                source.byteSize(),
                (done, piece) -> internals.write(
                        number(), handle, at + done, piece.copyFrom(source.asSlice(done, piece.byteSize()))));
    }

    void zero(long handle, long at, long bytes) {
        window.asSlice(0, Math.min(WINDOW_BYTES, bytes)).fill((byte) 0);
        inWindows(bytes, (done, piece) -> internals.write(number(), handle, at + done, piece));
    }

    void read(long handle, long at, MemorySegment target) {
        inWindows(target.byteSize(), (done, piece) -> {
            internals.read(number(), handle, at + done, piece);
            target.asSlice(done).copyFrom(piece);
        });
    }

    /** An emitted kernel, whose arguments are set. It returns at once. */
    void enqueue(CompiledTask task, int blocks, int threads) {
        int launch = task.code().enqueue(number(), (long) blocks * threads, threads);
        if (visits.current().isEmpty()) {
            if (!timing) {
                unfinished.clear();
            } else if (unfinished.size() == MOST_TIMED) {
                drain();
            }
            unfinished.add(launch);
        }
    }

    /** A Java kernel. On its own queue it waits, as TornadoVM gives nothing that another thread could wait for. */
    void launch(CompiledTask task, WorkerGrid grid, List<Object> arguments) {
        long queue = number();
        accelerator.run(() ->
                kernelNanos += task.code().launch(queue, new GridScheduler(task.name(), grid), arguments, timing));
        if (visits.current().isEmpty()) {
            internals.finish(queue);
        }
    }

    /** Waits for all that was launched where work goes now. */
    void finish() {
        if (visits.current().isPresent()) {
            internals.finish(number());
        }
        drain();
    }

    List<Engine.Millis> time(Runnable call, int repeats) {
        List<Engine.Millis> timings = new ArrayList<>();
        finish();
        timing = true;
        try {
            for (int i = 0; i < repeats; i++) {
                kernelNanos = 0;
                long start = System.nanoTime();
                call.run();
                finish();
                timings.add(new Engine.Millis((double) kernelNanos / 1e6, (double) (System.nanoTime() - start) / 1e6));
            }
        } finally {
            timing = false;
        }
        return timings;
    }

    @Override
    public void close() {
        try (arena) {
            internals.finish(number());
            accelerator.run(() -> internals.release(own));
        }
    }

    /** TornadoVM gives each thread a queue of its own under one number, so a thread first waits for the one before. */
    private long number() {
        if (!Thread.currentThread().equals(lastThread)) {
            lastThread = Thread.currentThread();
            internals.adoptThread();
            drain();
        }
        return visits.queue(own);
    }

    private void drain() {
        unfinished.forEach(launch -> kernelNanos += internals.await(own, launch));
        unfinished.clear();
    }

    private void inWindows(long total, BiConsumer<Long, MemorySegment> move) {
        for (long done = 0; done < total; done += WINDOW_BYTES) {
            move.accept(done, window.asSlice(0, Math.min(WINDOW_BYTES, total - done)));
        }
    }
}
