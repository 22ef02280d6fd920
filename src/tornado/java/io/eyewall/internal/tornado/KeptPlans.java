package io.eyewall.internal.tornado;

import io.eyewall.DeviceException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** The plans used lately for tensors in host memory, by a key that holds everything that they were built for. */
final class KeptPlans implements AutoCloseable {
    private static final int MOST_PLANS = 32;

    /** Beyond the plan in use. */
    private static final long IDLE_BYTES = 512 << 20;

    private final LinkedHashMap<Object, Kept<?>> plans = new LinkedHashMap<>(16, 0.75f, true);

    record Kept<S>(S state, KeyPlan plan) {}

    /** Gives a kind of plan its own type of state. */
    interface Key<S> {
        Kept<S> build();
    }

    <K> Stream<K> keys(Class<K> kind) {
        return plans.keySet().stream().filter(kind::isInstance).map(kind::cast);
    }

    /** A plan that fails is dropped, as its buffers may be in any state. */
    @SuppressWarnings("unchecked") // each entry was built by its own key
    <S> void use(Key<S> key, BiConsumer<S, KeyPlan> action) {
        evictAllBut(key);
        Kept<S> kept = (Kept<S>) plans.computeIfAbsent(key, _ -> key.build());
        try {
            action.accept(kept.state, kept.plan);
        } catch (DeviceException e) {
            plans.remove(key);
            kept.plan.close();
            throw e;
        }
    }

    private void evictAllBut(Object wanted) {
        long idle = 0;
        int count = 0;
        for (Map.Entry<Object, Kept<?>> entry :
                List.copyOf(plans.sequencedEntrySet().reversed())) {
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
