package io.eyewall.internal.cpu;

import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Centring;
import io.eyewall.kernels.vector.CentreKernel;
import java.util.BitSet;
import java.util.List;

/** Runs {@link CentreKernel}. */
final class CpuCentrer implements Centrer {
    private final Workers workers;
    private final List<CpuMover.Workshop> kernels;
    private Centring loaded = new Centring(new BitSet(), List.of(), List.of());

    CpuCentrer(Workers workers, List<CpuMover.Workshop> kernels) {
        this.workers = workers;
        this.kernels = kernels;
    }

    @Override
    public void load(Centring centring) {
        loaded = centring;
    }

    @Override
    public void find(Rows keys, Rows centres) {
        int heads = keys.heads();
        workers.forEach(
                Math.multiplyExact(loaded.samples().size(), heads),
                (worker, i) -> kernels.get(worker)
                        .centre()
                        .find(loaded.samples().get(i / heads), loaded.moving(), keys, centres, i % heads));
    }

    @Override
    public void shift(Rows q, Rows centres, float factor, Rows shifts) {
        workers.forEach(
                loaded.queries().size(),
                (worker, i) ->
                        kernels.get(worker).centre().shift(loaded.queries().get(i), q, centres, factor, shifts));
    }
}
