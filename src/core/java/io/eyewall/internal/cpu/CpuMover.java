package io.eyewall.internal.cpu;

import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;
import io.eyewall.kernels.vector.CentreKernel;
import io.eyewall.kernels.vector.EncodeKernel;
import io.eyewall.kernels.vector.MoveKernel;
import java.util.List;

/** Runs {@link MoveKernel}, or {@link EncodeKernel} for quantised targets. */
final class CpuMover implements Mover {
    /** The tokens that are worth a thread. */
    private static final int RUN = 8;

    private final Workers workers;
    private final List<Workshop> kernels;
    private List<Move> moves = List.of();
    private Rotation rotation = Rotation.NONE;
    private float[][] turns = {};

    /** One worker's scratch memory. */
    record Workshop(MoveKernel move, EncodeKernel encode, CentreKernel centre) {
        Workshop() {
            this(new MoveKernel(), new EncodeKernel(), new CentreKernel());
        }
    }

    CpuMover(Workers workers, List<Workshop> kernels) {
        this.workers = workers;
        this.kernels = kernels;
    }

    @Override
    public void load(Moves loaded) {
        moves = loaded.tokens();
        rotation = loaded.rotation();
        turns = new float[moves.size()][];
        eachMove((_, i) -> turns[i] = MoveKernel.turns(rotation, moves.get(i).position()));
    }

    @Override
    public void run(List<Route> routes) {
        if (routes.getFirst().to().codes() == null) {
            eachMove((worker, i) ->
                    routes.forEach(route -> kernels.get(worker).move.run(moves.get(i), rotation, turns[i], route)));
        } else {
            routes.forEach(this::encode);
        }
    }

    private void eachMove(Workers.Task task) {
        workers.forEach(Math.ceilDiv(moves.size(), RUN), (worker, run) -> {
            for (int i = run * RUN; i < Math.min(moves.size(), (run + 1) * RUN); i++) {
                task.run(worker, i);
            }
        });
    }

    private void encode(Route route) {
        int heads = route.to().heads();
        workers.forEach(Math.multiplyExact(Math.ceilDiv(moves.size(), Coding.BLOCK), heads), (worker, index) -> {
            int first = index / heads * Coding.BLOCK;
            kernels.get(worker)
                    .encode
                    .run(moves.subList(first, Math.min(moves.size(), first + Coding.BLOCK)), route, index % heads);
        });
    }
}
