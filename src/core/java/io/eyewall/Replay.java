package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Storage;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The launches of a whole step, recorded once and replayed for later steps with one call. It records
 * again by itself when the new plans need other launches, such as for another number of tokens. On {@code tornado} it records the second
 * of two like steps. On {@code cpu}, with Java kernels, and on a tornado device's tensors in host memory, it runs its body every time.
 *
 * <p>The body may append, rotate and run the plans that it is given, and queue other kernels on {@link Device#stream}.
 * Since it is not called for every step, it must make the same calls on the same tensors each time.
 */
public final class Replay implements AutoCloseable, Scope.Member {
    private final Device device;
    private final Consumer<List<StepPlan>> body;
    private final Lifetime lifetime;
    private @Nullable Recorded recorded;
    private int recordings;

    /** The latest step for which the body itself ran, and what it used. */
    private List<Object> ranKey = List.of();

    private Set<Storage> ranOn = Set.of();

    /** {@code layers} are for each plan's step. */
    private record Recorded(Engine.Recording launches, List<Object> key, Set<Storage> used, List<Step.Layers> layers) {}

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
            if (recorded == null || !recorded.key.equals(key) || !staysOnDevice(recorded.used)) {
                forget();
                if (!device.engine().mirrorsHostMemory() || (key.equals(ranKey) && staysOnDevice(ranOn))) {
                    record(given, key);
                }
            }
            if (recorded == null) {
                Set<Storage> used = new HashSet<>();
                device.custody().asReplay(used, () -> body.accept(given));
                ranKey = key;
                ranOn = used;
                return;
            }
            recorded.used.forEach(storage -> device.custody().use("a tensor that the replay recorded", storage));
            List<Step.Layers> layers = recorded.layers;
            IntStream.range(0, plans.length)
                    .forEach(i -> layers.get(i).needed().stream().forEach(plans[i].step()::requireFilled));
            recorded.launches.launch();
            IntStream.range(0, plans.length)
                    .forEach(i -> layers.get(i).filled().stream().forEach(plans[i].step()::markFilled));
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

    private boolean staysOnDevice(Set<Storage> used) {
        return !device.engine().mirrorsHostMemory() || used.stream().noneMatch(Storage::isExposed);
    }

    private void record(List<StepPlan> plans, List<Object> key) {
        Set<Storage> used = new HashSet<>();
        Map<Step, Step.Layers> byStep = new HashMap<>();
        List<Step.Layers> layers = plans.stream()
                .map(plan -> byStep.computeIfAbsent(plan.step(), _ -> new Step.Layers(new BitSet(), new BitSet())))
                .toList();
        byStep.forEach(Step::traceInto);
        try {
            device.engine()
                    .record(() -> device.custody().asReplay(used, () -> body.accept(plans)))
                    .ifPresent(launches -> {
                        recorded = new Recorded(launches, key, used, layers);
                        recordings++;
                    });
        } finally {
            byStep.keySet().forEach(step -> step.traceInto(null));
        }
    }

    private void forget() {
        if (recorded != null) {
            recorded.launches.close();
            recorded = null;
        }
    }
}
