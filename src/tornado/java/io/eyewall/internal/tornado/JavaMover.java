package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.gpu.Scratch;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Route;
import io.eyewall.kernels.tornado.EncodeTask;
import io.eyewall.kernels.tornado.MoveTask;
import io.eyewall.kernels.tornado.SmallFloats;
import io.eyewall.kernels.tornado.Strides;
import java.lang.foreign.MemorySegment;
import java.util.List;
import uk.ac.manchester.tornado.api.KernelContext;

/** Launches {@link MoveTask}, or {@link EncodeTask} for quantised targets. */
final class JavaMover implements Mover {
    private static final int GROUP = 64;

    private final JavaEngine engine;
    private final Scratch table;
    private final Workspace workspace;
    private int count;

    JavaMover(JavaEngine engine) {
        this.engine = engine;
        table = new Scratch(engine);
        workspace = new Workspace(engine);
    }

    @Override
    public void load(Moves moves) {
        table.upload(moves.encode());
        count = moves.tokens().size();
    }

    @Override
    public void run(List<Route> routes) {
        Packing packing = new Packing(engine, workspace);
        for (Route route : routes) {
            Codes codes = route.to().codes();
            if (codes == null) {
                move(route, packing);
            } else {
                encode(route, codes, packing);
            }
        }
        packing.finish();
    }

    @Override
    public void close() {
        table.close();
        workspace.close();
    }

    private void move(Route route, Packing packing) {
        Rows source = route.from();
        // A channel's partner belongs to another thread, which may have written it already.
        Words from = route.rotates() && source.overlaps(route.to()) ? packing.copy(source) : packing.strided(source);
        Words to = packing.stridedTarget(route.to());
        int quads = Math.ceilDiv(source.dim(), 4);
        int[] settings = new int[MoveTask.INTS];
        from.write(settings, MoveTask.FROM);
        to.write(settings, MoveTask.TO);
        settings[MoveTask.HEADS] = source.heads();
        settings[MoveTask.QUADS] = quads;
        settings[MoveTask.TARGET] = route.keepsRows() ? Moves.FROM_OUTER : Moves.TO_OUTER;
        long ints = workspace.upload(MemorySegment.ofArray(settings));
        int read = Formats.of(source.dtype());
        int written = Formats.of(route.to().dtype());
        long readTables = tables(read);
        long writtenTables = tables(written);
        engine.kernels.launch(
                (long) count * source.heads() * quads,
                GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        MoveTask::move,
                        new KernelContext(),
                        on.words(from.address()),
                        on.words(to.address()),
                        on.ints(table.address()),
                        on.ints(ints),
                        on.reals(readTables),
                        on.reals(writtenTables),
                        read,
                        written,
                        route.rotates() ? 1 : 0));
    }

    private void encode(Route route, Codes codes, Packing packing) {
        Rows source = route.from();
        Words from = packing.strided(source);
        Words to = packing.stridedTarget(route.to());
        int format = Formats.of(source.dtype());
        int[] settings = new int[EncodeTask.INTS];
        from.write(settings, EncodeTask.FROM);
        to.write(settings, EncodeTask.TO);
        settings[EncodeTask.HEADS] = source.heads();
        settings[EncodeTask.CHANNELS] = source.dim();
        settings[EncodeTask.HADAMARD] = Integer.numberOfTrailingZeros(codes.hadamard());
        settings[EncodeTask.SHARES_SCALE] = codes.coding().isFp8Attention() ? 1 : 0;
        settings[EncodeTask.SCALES_AT] = codes.scalesAt();
        float[] factors = Formats.tables(format, EncodeTask.FACTORS + Sizes.LATENT);
        for (int c = 0; c < source.dim(); c++) {
            factors[EncodeTask.FACTORS + c] = (float) (codes.hadamard() > 1 ? Coding.sign(c) : 1) / codes.unit();
        }
        long reals = workspace.upload(MemorySegment.ofArray(factors));
        Rows given = route.scales();
        long scales = given == null ? reals : packing.scalars(given);
        if (given != null) {
            settings[EncodeTask.GIVEN + Strides.OUTER] = given.outer() > 1 ? given.rows() * given.heads() : 0;
            settings[EncodeTask.GIVEN + Strides.ROW] = given.rows() > 1 ? given.heads() : 0;
            settings[EncodeTask.GIVEN + Strides.HEAD] = given.heads() > 1 ? 1 : 0;
        }
        long centres =
                route.centres() == null ? reals : Packing.inFloats(route.centres(), settings, EncodeTask.CENTRES);
        settings[EncodeTask.CENTRED] = route.centres() == null ? 0 : source.dim();
        long ints = workspace.upload(MemorySegment.ofArray(settings));
        engine.kernels.launch(
                (long) Sizes.roundUp(count, Coding.BLOCK) * source.heads(),
                Coding.BLOCK,
                on -> createPackage(
                        CompiledTask.ID,
                        EncodeTask::encode,
                        new KernelContext(),
                        on.words(from.address()),
                        on.words(to.address()),
                        on.ints(table.address()),
                        on.reals(scales),
                        on.reals(centres),
                        on.ints(ints),
                        on.reals(reals),
                        format,
                        Math.ceilDiv(source.dim(), 4),
                        Formats.of(route.to().dtype(), codes.coding())));
    }

    private long tables(int format) {
        return workspace.upload(MemorySegment.ofArray(Formats.tables(format, SmallFloats.TABLES)));
    }
}
