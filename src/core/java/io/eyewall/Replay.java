package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Storage;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The launches of a whole step, recorded once and replayed for later steps with one call. It records
 * again by itself when the new plans need other launches, such as for another number of {@linkplain Step#rows rows}, and keeps its latest 16 recordings. On {@code tornado} it records the second
 * of two like steps. On {@code cpu}, with Java kernels, and on a tornado device's tensors in host memory, it runs its body every time.
 *
 * <p>The body may append, rotate and run the plans that it is given, and queue other kernels on {@link Device#stream}.
 * Since it is not called for every step, it must make the same calls on the same tensors each time.
 */
public final class Replay implements AutoCloseable, Scope.Member {
    private static final int KEPT = 16;

    private final Device device;
    private final Consumer<List<StepPlan>> body;
    private final Lifetime lifetime;
    private int recordings;

    /** By key, the least recently used first. */
    private final SequencedMap<List<Object>, Recorded> recorded = new LinkedHashMap<>();

    /** Likewise, the steps for which the body itself ran, and what it used. */
    private final SequencedMap<List<Object>, Set<Storage>> ran = new LinkedHashMap<>();

    /** {@code traces} are for each plan's step. */
    private record Recorded(Engine.Recording launches, Set<Storage> used, List<Step.Trace> traces) {}

    public Replay(Device device, Consumer<List<StepPlan>> body) {
        this.device = device;
        this.body = body;
        this.lifetime = device.custody().call(() -> device.custody().begin("the replay", this::forget));
    }

    /** Runs the body's launches for these plans of the current step: one for each kind of layer. */
    public void run(StepPlan... plans) {
        List<StepPlan> given = List.of(plans);
        device.custody().run(() -> {
            lifetime.requireOpen();
            require(
                    given.stream().allMatch(plan -> plan.step().cache().device().equals(device)),
                    "a plan is not on %s",
                    device);
            List<Object> key = given.stream().map(StepPlan::recordingKey).toList();
            Recorded found = find(given, key);
            if (found == null) {
                Set<Storage> used = new HashSet<>();
                device.custody().asReplay(used, () -> body.accept(given));
                keep(ran, key, used, _ -> {});
                return;
            }
            found.used.forEach(storage -> device.custody().use("a tensor that the replay recorded", storage));
            IntStream.range(0, plans.length)
                    .forEach(i -> found.traces.get(i).needed().stream().forEach(plans[i].step()::requireFilled));
            found.launches.launch();
            IntStream.range(0, plans.length)
                    .forEach(i -> found.traces.get(i).filled().stream().forEach(plans[i].step()::markFilled));
        });
    }

    /** How often it has recorded. */
    public int recordings() {
        return device.custody().call(() -> recordings);
    }

    @Override
    public void close() {
        lifetime.close();
    }

    Lifetime lifetime() {
        return lifetime;
    }

    /** Null if the body must run itself. One that has moved on to other tensors is recorded anew. */
    private @Nullable Recorded find(List<StepPlan> plans, List<Object> key) {
        Recorded found = recorded.remove(key);
        if (found != null && !(staysOnDevice(found.used) && found.used.stream().allMatch(Storage::isOpen))) {
            found.launches.close();
            found = null;
        }
        Set<Storage> ranOn = ran.get(key);
        if (found == null && (!device.engine().mirrorsHostMemory() || (ranOn != null && staysOnDevice(ranOn)))) {
            found = record(plans);
        }
        if (found != null) {
            keep(recorded, key, found, oldest -> oldest.launches.close());
        }
        return found;
    }

    private static <T> void keep(SequencedMap<List<Object>, T> kept, List<Object> key, T value, Consumer<T> drop) {
        kept.putLast(key, value);
        if (kept.size() > KEPT) {
            drop.accept(kept.pollFirstEntry().getValue());
        }
    }

    private boolean staysOnDevice(Set<Storage> used) {
        return !device.engine().mirrorsHostMemory() || used.stream().noneMatch(Storage::isExposed);
    }

    private @Nullable Recorded record(List<StepPlan> plans) {
        Set<Storage> used = new HashSet<>();
        Map<Step, Step.Trace> byStep = new HashMap<>();
        List<Step.Trace> traces = plans.stream()
                .map(plan -> byStep.computeIfAbsent(plan.step(), _ -> new Step.Trace(new BitSet(), new BitSet())))
                .toList();
        byStep.forEach(Step::traceInto);
        try {
            Optional<Engine.Recording> launches =
                    device.engine().record(() -> device.custody().asReplay(used, () -> body.accept(plans)));
            recordings += launches.isPresent() ? 1 : 0;
            return launches.map(each -> new Recorded(each, used, traces)).orElse(null);
        } finally {
            byStep.keySet().forEach(step -> step.traceInto(null));
        }
    }

    private void forget() {
        recorded.values().forEach(each -> each.launches.close());
        recorded.clear();
    }
}
