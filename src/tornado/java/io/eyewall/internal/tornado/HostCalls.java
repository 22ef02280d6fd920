package io.eyewall.internal.tornado;

import io.eyewall.DeviceException;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.problem.Operands;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Attention over tensors in host memory. Plans are kept for the shapes and sizes used lately, and K and V are uploaded
 * only when they have changed.
 */
final class HostCalls implements AutoCloseable {
    private static final int MOST_PLANS = 32;

    /** Beyond the plan in use. */
    private static final long IDLE_BYTES = 512 << 20;

    private static final long LEAST_KEY_ROWS = 1 << 12;

    private final Accelerator accelerator;
    private final LinkedHashMap<Size, Kept> plans = new LinkedHashMap<>(16, 0.75f, true);

    private record Size(Shape shape, Room room, long keyRows) {}

    private record Contents(Rows k, long keyVersion, Rows v, long valueVersion) {}

    private static final class Kept {
        final AttentionStage stage;
        final KeyPlan plan;

        @Nullable
        Contents uploaded;

        Kept(Accelerator accelerator, Size size) {
            stage = new AttentionStage(accelerator, size.shape, size.room);
            plan = new KeyPlan(
                    accelerator,
                    size.shape.keyWords(size.keyRows),
                    size.shape.valueWords(size.keyRows),
                    List.of(stage));
        }
    }

    HostCalls(Accelerator accelerator) {
        this.accelerator = accelerator;
    }

    void attend(Shape shape, Schedule schedule, int[] table, Operands operands) {
        Rows k = operands.k();
        Rows v = operands.v();
        Size size = sizeFor(shape, Room.of(schedule, table, operands.q()), Staging.count(k));
        evictAllBut(size);
        Kept kept = plans.computeIfAbsent(size, _ -> new Kept(accelerator, size));
        try {
            Contents contents =
                    new Contents(k, k.storage().version(), v, v.storage().version());
            if (!contents.equals(kept.uploaded)
                    || k.storage().isBorrowed()
                    || v.storage().isBorrowed()) {
                Staging.pack(k, kept.plan.k.getSegment());
                Staging.pack(v, kept.plan.v.getSegment());
                kept.plan.upload();
                kept.uploaded = contents;
            }
            kept.stage.prepare(schedule, table, operands, new KeyPlan.Strides(0, k.rows() * k.heads(), k.heads(), 1));
            kept.plan.run(kept.stage);
        } catch (DeviceException e) {
            plans.remove(size);
            kept.plan.close();
            throw e;
        }
        kept.stage.collect(operands);
    }

    /** A kept plan's if one is large enough and not wastefully so. */
    private Size sizeFor(Shape shape, Room needed, long keyRows) {
        Size fresh = new Size(shape, needed.rounded(), Room.round(keyRows, LEAST_KEY_ROWS));
        return plans.keySet().stream()
                .filter(size -> size.shape.equals(shape) && size.room.holds(needed) && size.keyRows >= keyRows)
                .filter(size ->
                        size.keyRows <= 4 * fresh.keyRows && size.room.queryRows() <= 4 * fresh.room.queryRows())
                .findFirst()
                .orElse(fresh);
    }

    private void evictAllBut(Size wanted) {
        long idle = 0;
        int count = 0;
        for (Map.Entry<Size, Kept> entry : List.copyOf(plans.sequencedEntrySet().reversed())) {
            if (!entry.getKey().equals(wanted)) {
                idle += entry.getValue().plan.bytes();
                if (++count >= MOST_PLANS || idle > IDLE_BYTES) {
                    entry.getValue().plan.close();
                    plans.remove(entry.getKey());
                }
            }
        }
    }

    @Override
    public void close() {
        plans.values().forEach(kept -> kept.plan.close());
    }
}
