package io.eyewall.internal.cpu;

import static java.util.Objects.requireNonNull;

import io.eyewall.DType;
import io.eyewall.Kernels;
import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.GradientRunner;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.Probe;
import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.memory.Elements;
import io.eyewall.internal.memory.HostStorage;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.plan.Fusion;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.GradientTiling;
import io.eyewall.internal.plan.Kernel;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.Tiling;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Partial;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Totals;
import io.eyewall.kernels.vector.Call;
import io.eyewall.kernels.vector.DecodeKernel;
import io.eyewall.kernels.vector.MergeKernel;
import io.eyewall.kernels.vector.PrefillKernel;
import io.eyewall.kernels.vector.TileMath;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Attention on the host's cores. Calls return when the work is done. */
final class CpuEngine implements Engine {
    private static final String NAME = "cpu";

    private final Profile profile;
    private final Workers workers;
    private final @Nullable Workshop[] kernels;
    private final List<CpuMover.Workshop> movers;
    private final List<MergeKernel> mergers;
    private HostStorage workspace = HostStorage.allocate(NAME, 0);

    /** One worker's scratch memory, kept for as long as calls have the same heads. */
    private record Workshop(Heads heads, PrefillKernel prefill, DecodeKernel decode) {}

    CpuEngine(Profile profile, int cores) {
        this.profile = profile;
        this.workers = new Workers(cores);
        this.kernels = new Workshop[cores];
        this.movers = Stream.generate(CpuMover.Workshop::new).limit(cores).toList();
        this.mergers = Stream.generate(MergeKernel::new).limit(cores).toList();
    }

    @Override
    public Kernels kernels() {
        return Kernels.JAVA;
    }

    @Override
    public Storage allocate(long bytes) {
        return HostStorage.allocate(NAME, bytes);
    }

    @Override
    public Storage wrap(MemorySegment segment) {
        return HostStorage.wrap(segment);
    }

    @Override
    public Tiling tiling(Problem problem) {
        Tile prefill = profile.tile("cpu.prefill", problem.heads().widest());
        Tile decode = profile.tile("cpu.decode", problem.heads().widest());
        profile.check(
                prefill.rows() % TileMath.WIDEST_PANEL == 0 && prefill.keys() % TileMath.ROW_BLOCK == 0,
                "cpu.prefill",
                "needs rows in multiples of 64 and keys in multiples of 4");
        profile.check(
                decode.rows() % TileMath.ROW_BLOCK == 0 && decode.keys() % TileMath.WIDEST_PANEL == 0,
                "cpu.decode",
                "needs rows in multiples of 4 and keys in multiples of 64");
        String why = TileMath.BEST.toString();
        return new Tiling(
                new Kernel("vector prefill", prefill, why),
                new Kernel("vector decode", decode, why),
                workers.count(),
                profile);
    }

    @Override
    public Runner newRunner() {
        return new Runner() {
            private @Nullable Schedule loaded;

            @Override
            public void load(Schedule schedule) {
                long bytes = schedule.workspaceFloats() * Float.BYTES;
                if (bytes > workspace.bytes()) {
                    HostStorage larger = HostStorage.allocate(NAME, 2 * bytes);
                    workspace.close();
                    workspace = larger;
                }
                loaded = schedule;
            }

            @Override
            public void run(Operands operands) {
                execute(new Call(requireNonNull(loaded), operands, workspace.segment()));
            }
        };
    }

    private void execute(Call call) {
        Schedule schedule = call.schedule();
        int prefills = schedule.prefill().size();
        workers.forEach(prefills + schedule.decode().size(), (worker, index) -> {
            if (index < prefills) {
                kernels(worker, schedule).prefill.run(call, schedule.prefill().get(index));
            } else {
                kernels(worker, schedule).decode.run(call, schedule.decode().get(index - prefills));
            }
        });
        workers.forEach(
                schedule.merges().size(),
                (worker, index) ->
                        mergers.get(worker).run(call, schedule.merges().get(index)));
    }

    private Workshop kernels(int worker, Schedule schedule) {
        Heads heads = schedule.problem().heads();
        Workshop own = kernels[worker];
        if (own == null || !own.heads.equals(heads)) {
            Tiling tiling = schedule.tiling();
            own = new Workshop(
                    heads,
                    new PrefillKernel(heads, tiling.prefill().tile()),
                    new DecodeKernel(heads, tiling.decode().tile()));
            kernels[worker] = own;
        }
        return own;
    }

    @Override
    public GradientTiling gradientTiling(Problem problem, Totals totals, boolean deterministic) {
        Kernel prefill = tiling(problem).prefill();
        Kernel kernel = new Kernel("vector backward", prefill.tile(), prefill.why());
        return new GradientTiling(
                kernel,
                kernel,
                deterministic ? Fusion.NONE : Fusion.UNORDERED,
                kernel.tile().keys(),
                workers.count(),
                profile.cacheBytes());
    }

    @Override
    public GradientRunner newGradientRunner(GradientSchedule schedule) {
        return new CpuGradients(workers, schedule);
    }

    @Override
    public Centrer newCentrer() {
        return new CpuCentrer(workers, movers);
    }

    @Override
    public Mover newMover() {
        return new CpuMover(workers, movers);
    }

    @Override
    public void copy(Rows from, Rows to) {
        MemorySegment source = from.storage().segment();
        MemorySegment target = to.storage().segment();
        workers.forEach(from.outer() * from.rows(), (_, token) -> {
            for (int head = 0; head < from.heads(); head++) {
                long read = from.at(token / from.rows(), token % from.rows(), head);
                long written = to.at(token / from.rows(), token % from.rows(), head);
                if (from.dtype() == to.dtype()) {
                    MemorySegment.copy(source, read, target, written, from.rowBytes());
                    continue;
                }
                for (long i = 0; i < from.dim(); i++) {
                    double value = Elements.get(
                            source, from.dtype(), read + i * from.dtype().bytes());
                    Elements.set(target, to.dtype(), written + i * to.dtype().bytes(), (float) value);
                }
            }
        });
    }

    @Override
    public void merge(List<Partial> parts, Partial into) {
        Rows out = into.out();
        workers.forEach(
                out.outer() * out.rows(),
                (worker, token) -> mergers.get(worker).run(parts, into, token / out.rows(), token % out.rows()));
    }

    @Override
    public void add(Rows term, Rows total) {
        workers.forEach(
                total.outer() * total.rows(),
                (worker, token) -> mergers.get(worker).add(term, total, token / total.rows(), token % total.rows()));
    }

    @Override
    public List<Millis> time(Runnable call, int repeats) {
        List<Millis> timings = new ArrayList<>();
        for (int i = 0; i < repeats; i++) {
            long start = System.nanoTime();
            call.run();
            double millis = (double) (System.nanoTime() - start) / 1e6;
            timings.add(new Millis(millis, millis));
        }
        return timings;
    }

    @Override
    public Probe copyProbe() {
        return CpuProbes.copy(workers);
    }

    @Override
    public Probe productProbe(DType dtype) {
        return CpuProbes.products(workers);
    }

    @Override
    public int compilations() {
        return 0;
    }

    @Override
    public long bytes() {
        return HostStorage.allocated();
    }

    @Override
    public void close() {
        workers.close();
        workspace.close();
    }
}
