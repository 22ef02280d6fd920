package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.gpu.Scratch;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Centring;
import io.eyewall.kernels.tornado.CentreTasks;
import java.lang.foreign.MemorySegment;
import uk.ac.manchester.tornado.api.KernelContext;

/** Launches {@link CentreTasks}. */
final class JavaCentrer implements Centrer {
    private static final int GROUP = 64;

    private final JavaEngine engine;
    private final Scratch table;
    private final Workspace workspace;
    private int samples;
    private int queries;

    /** The addresses of one launch's arrays. */
    private record Run(long from, long centres, long ints, long reals, int format) {}

    JavaCentrer(JavaEngine engine) {
        this.engine = engine;
        table = new Scratch(engine);
        workspace = new Workspace(engine);
    }

    @Override
    public void load(Centring centring) {
        table.upload(centring.encode());
        samples = centring.samples().size();
        queries = centring.queries().size();
    }

    @Override
    public void find(Rows keys, Rows centres) {
        Run run = place(keys, centres, new int[CentreTasks.INTS], 1);
        engine.kernels.launch(
                (long) samples * keys.heads() * keys.dim(),
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        CentreTasks::find,
                        new KernelContext(),
                        on.words(run.from),
                        on.reals(run.centres),
                        on.ints(table.address()),
                        on.ints(run.ints),
                        on.reals(run.reals),
                        run.format));
    }

    @Override
    public void shift(Rows q, Rows centres, float factor, Rows shifts) {
        int[] settings = new int[CentreTasks.INTS];
        long to = Packing.inFloats(shifts, settings, CentreTasks.SHIFTS);
        Run run = place(q, centres, settings, factor);
        engine.kernels.launch(
                (long) queries * q.heads(),
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        CentreTasks::shift,
                        new KernelContext(),
                        on.words(run.from),
                        on.reals(run.centres),
                        on.reals(to),
                        on.ints(table.address()),
                        on.ints(run.ints),
                        on.reals(run.reals),
                        run.format));
    }

    @Override
    public void close() {
        table.close();
        workspace.close();
    }

    private Run place(Rows source, Rows centres, int[] settings, float factor) {
        Words from = new Packing(engine, workspace).strided(source);
        from.write(settings, CentreTasks.FROM);
        long centresAt = Packing.inFloats(centres, settings, CentreTasks.CENTRES);
        settings[CentreTasks.HEADS] = source.heads();
        settings[CentreTasks.CHANNELS] = source.dim();
        settings[CentreTasks.GROUP] = source.heads() / centres.heads();
        settings[CentreTasks.SAMPLES] = Centring.SAMPLES;
        int format = Formats.of(source.dtype());
        float[] reals = Formats.tables(format, CentreTasks.FACTOR + 1);
        reals[CentreTasks.FACTOR] = factor;
        return new Run(
                from.address(),
                centresAt,
                workspace.upload(MemorySegment.ofArray(settings)),
                workspace.upload(MemorySegment.ofArray(reals)),
                format);
    }
}
