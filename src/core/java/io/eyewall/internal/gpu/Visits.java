package io.eyewall.internal.gpu;

import static java.util.Objects.requireNonNull;

import io.eyewall.internal.plan.Schedule;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** Whether an engine is working inside a task of a user's graph, and on what. */
public final class Visits {
    private @Nullable Visit current;
    private @Nullable Schedule latest;

    public enum Mode {
        /** Kernels are compiled and tables uploaded, but nothing is launched. */
        REHEARSAL,
        LIVE,
        /** The queue is being recorded as a CUDA graph, so nothing may be copied or waited for. */
        CAPTURED
    }

    /**
     * One run of a task.
     *
     * @param queue where its work goes, if not to the engine's own
     * @param arrays each array's address on the device, by its address on the host
     * @param table a work table that the graph keeps up to date, in place of the plan's own
     */
    public record Visit(Mode mode, OptionalLong queue, Map<Long, Long> arrays, OptionalLong table) {}

    public void during(Visit visit, Runnable work) {
        current = visit;
        try {
            work.run();
        } finally {
            current = null;
        }
    }

    public Optional<Visit> current() {
        return Optional.ofNullable(current);
    }

    public boolean is(Mode mode) {
        return current != null && current.mode == mode;
    }

    public long queue(long own) {
        return current == null ? own : current.queue.orElse(own);
    }

    /** Where a run of this schedule finds the work table that its runner keeps at {@code own}. */
    public long table(Schedule schedule, long own) {
        latest = schedule;
        return current == null ? own : current.table.orElse(own);
    }

    /** The schedule that ran last. */
    public Schedule latest() {
        return requireNonNull(latest);
    }
}
