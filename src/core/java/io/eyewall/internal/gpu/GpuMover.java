package io.eyewall.internal.gpu;

import io.eyewall.DType;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Route;
import io.eyewall.kernels.ptx.EncodeRows;
import io.eyewall.kernels.ptx.MoveRows;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Launches {@link MoveRows}, or {@link EncodeRows} for quantised targets. */
final class GpuMover implements Mover {
    private final GpuEngine engine;
    private final Scratch table;
    private int count;

    GpuMover(GpuEngine engine) {
        this.engine = engine;
        this.table = new Scratch(engine);
    }

    @Override
    public void load(Moves moves) {
        table.upload(moves.encode());
        count = moves.tokens().size();
    }

    @Override
    public void run(List<Route> routes) {
        if (routes.getFirst().to().codes() == null) {
            move(routes);
        } else if (count > 0) {
            for (int i = 0; i < routes.size(); i++) {
                encode(routes.get(i), EncodeRows.Form.of(routes.get(i), i == 1));
            }
        }
    }

    private void encode(Route route, EncodeRows.Form form) {
        Compiled kernel = engine.compile(form, target -> EncodeRows.emit(form, target));
        MemorySegment arguments = engine.arguments();
        EncodeRows.FROM.set(arguments, route.from());
        EncodeRows.TO.set(arguments, route.to());
        EncodeRows.SCALES.set(arguments, route.scales());
        EncodeRows.CENTRES.set(arguments, route.centres());
        EncodeRows.TABLE.set(arguments, table.address());
        EncodeRows.HEADS.set(arguments, route.to().heads());
        EncodeRows.FACTOR.set(arguments, 1 / route.to().unit());
        kernel.launch(
                Math.multiplyExact(Math.ceilDiv(count, Coding.BLOCK), route.to().heads()));
    }

    private void move(List<Route> routes) {
        Rows first = routes.getFirst().from();
        DType written = routes.getFirst().to().dtype();
        Compiled kernel = engine.compile(
                List.of(MoveRows.class, first.dtype(), written),
                target -> MoveRows.emit(first.dtype(), written, target));
        MemorySegment arguments = engine.arguments();
        for (int i = 0; i < MoveRows.PAIRS.size(); i++) {
            Route route = routes.get(Math.min(i, routes.size() - 1));
            MoveRows.PairField field = MoveRows.PAIRS.get(i);
            field.from().set(arguments, route.from());
            field.to().set(arguments, route.to());
            field.channels().set(arguments, i < routes.size() ? route.from().dim() : 0);
        }
        MoveRows.TABLE.set(arguments, table.address());
        MoveRows.ROTATES.set(arguments, routes.getFirst().rotates() ? 1 : 0);
        MoveRows.TARGET.set(arguments, routes.getFirst().keepsRows() ? Moves.FROM_OUTER : Moves.TO_OUTER);
        MoveRows.HEADS.set(arguments, first.heads());
        engine.launchWarps(kernel, (long) count * first.heads(), false);
    }

    @Override
    public Object recordingKey() {
        return List.of(table.recordingKey(), Math.ceilDiv(count, Coding.BLOCK));
    }

    @Override
    public void close() {
        table.close();
    }
}
