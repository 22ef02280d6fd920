package io.eyewall;

import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.Centring;
import io.eyewall.internal.problem.Problem;

/** The centres of the keys that a plan quantises, and its queries' shifts: see {@link Centring}. */
final class PlanCentres implements AutoCloseable {
    private final Centrer centrer;
    private final Rows centres;
    private final Rows shifts;

    PlanCentres(Engine engine, Problem problem, Rows q, Centring centring) {
        long[] shape = {problem.layout().spans().size(), 1, problem.heads().kv(), Centring.floats(q.dim())};
        long bytes = View.bytes(DType.F32, shape);
        long count = (long) q.outer() * q.heads() * q.rows();
        Storage storage = engine.allocate(bytes + View.bytes(DType.F32, count));
        View all = View.contiguous(storage, DType.F32, bytes / Float.BYTES + count);
        centres = Rows.of("the centres", View.contiguous(storage, DType.F32, shape));
        shifts = Rows.ofScalars(
                "the shifts", all.slice(0, bytes / Float.BYTES, all.size(0)).reshape(q.outer(), q.heads(), q.rows()));
        centrer = engine.newCentrer();
        try {
            storage.zero();
            centrer.load(centring);
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    Rows find(Rows keys) {
        centrer.find(keys, centres);
        return centres;
    }

    void shift(Rows q, float factor) {
        centrer.shift(q, centres, factor, shifts);
    }

    Rows shifts() {
        return shifts;
    }

    @Override
    public void close() {
        centrer.close();
        centres.storage().close();
    }
}
