package io.eyewall.internal.gpu;

import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Centring;
import io.eyewall.kernels.ptx.CentreKeys;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Launches {@link CentreKeys}. */
final class GpuCentrer implements Centrer {
    private final GpuEngine engine;
    private final Scratch table;
    private int samples;
    private int queries;

    GpuCentrer(GpuEngine engine) {
        this.engine = engine;
        this.table = new Scratch(engine);
    }

    @Override
    public void load(Centring centring) {
        table.upload(centring.encode());
        samples = centring.samples().size();
        queries = centring.queries().size();
    }

    @Override
    public void find(Rows keys, Rows centres) {
        Compiled kernel = engine.compile(
                List.of(CentreKeys.class, "find", keys.dtype()), target -> CentreKeys.find(keys.dtype(), target));
        setArguments(keys, centres);
        engine.launchWarps(kernel, (long) samples * keys.heads() * Math.ceilDiv(keys.dim(), Ptx.WARP), false);
    }

    @Override
    public void shift(Rows q, Rows centres, float factor, Rows shifts) {
        Compiled kernel = engine.compile(
                List.of(CentreKeys.class, "shift", q.dtype()), target -> CentreKeys.shift(q.dtype(), target));
        MemorySegment arguments = setArguments(q, centres);
        CentreKeys.SHIFTS.set(arguments, shifts);
        CentreKeys.GROUP.set(arguments, q.heads() / centres.heads());
        CentreKeys.FACTOR.set(arguments, factor);
        engine.launchWarps(kernel, (long) Math.ceilDiv(queries, Ptx.WARP) * q.heads(), false);
    }

    @Override
    public Object recordingKey() {
        return List.of(table.recordingKey(), samples > 0, queries > 0);
    }

    @Override
    public void close() {
        table.close();
    }

    private MemorySegment setArguments(Rows from, Rows centres) {
        MemorySegment arguments = engine.arguments();
        CentreKeys.FROM.set(arguments, from);
        CentreKeys.CENTRES.set(arguments, centres);
        CentreKeys.TABLE.set(arguments, table.address());
        CentreKeys.HEADS.set(arguments, from.heads());
        CentreKeys.CHANNELS.set(arguments, from.dim());
        return arguments;
    }
}
