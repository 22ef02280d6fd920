package io.eyewall.internal.gpu;

import static java.util.Objects.requireNonNull;

import io.eyewall.DType;
import io.eyewall.Kernels;
import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.GradientRunner;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.GradientTiling;
import io.eyewall.internal.plan.KeyLists;
import io.eyewall.internal.plan.Phase;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.Side;
import io.eyewall.internal.plan.Sweep;
import io.eyewall.internal.plan.Tiling;
import io.eyewall.internal.problem.GradientOperands;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Partial;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Totals;
import io.eyewall.kernels.ptx.CopyRows;
import io.eyewall.kernels.ptx.ListKeys;
import io.eyewall.kernels.ptx.Remainders;
import io.eyewall.kernels.ptx.ResultMerge;
import io.eyewall.kernels.ptx.WarpTasks;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.CodeOrder;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/** The host side of the emitted kernels, in either language: which to write, with what arguments, and in what order. A subclass has the memory, and compiles. */
public abstract class GpuEngine implements Engine {
    /** Enough for any kernel's. */
    public static final int ARGUMENT_BYTES = 4096;

    protected final Profile profile;
    private final Visits visits;
    private final KernelCache compiled = new KernelCache();
    private Consumer<String> listener = _ -> {};

    protected GpuEngine(Profile profile, Visits visits) {
        this.profile = profile;
        this.visits = visits;
    }

    public final Visits visits() {
        return visits;
    }

    /** For kernels with no matrix instruction. */
    protected abstract Target target();

    /** For attention in this type. */
    protected Unit unit(DType dtype) {
        return new Unit(target(), "");
    }

    protected abstract int processors();

    /** Whether a plan compiles its prefill, decode and merge kernels even if its lengths need fewer, so that no later length compiles anything. */
    protected boolean anticipates() {
        return true;
    }

    /** What the next launch is given. It is free again as soon as that returns. */
    protected abstract MemorySegment arguments();

    protected abstract Compiled load(Source source, Target target);

    /** The grid for a kernel that loops over its work. */
    protected int grid(long blocksOfWork, int blocksThatFillTheDevice) {
        return Math.toIntExact(blocksOfWork);
    }

    /** Where a run finds the work table that its runner keeps at {@code own}. */
    final long table(Schedule schedule, long own) {
        return visits.table(schedule, own);
    }

    /** Adds the descriptors of a forward kernel that uses TMA to the arguments. */
    protected void describe(Operands operands, Variant variant, int pack) {
        throw new AssertionError("only cuda has TMA");
    }

    /** The same for a backward kernel, whose boxes have so many tokens. */
    protected void describe(GradientOperands operands, int queries, int keys) {
        throw new AssertionError("only cuda has TMA");
    }

    /** Compiles a kernel once, and keeps it until it is {@linkplain #release released}. {@code key} must hold everything but the target that the source depends on. */
    protected final Compiled compile(Object key, Target target, Function<Target, Source> write) {
        return compiled.hold(List.of(key, target), () -> {
            Source source = write.apply(target);
            listener.accept("// " + key + "\n" + source.text());
            return load(source, target);
        });
    }

    protected final Compiled compile(Object key, Function<Target, Source> write) {
        return compile(key, target(), write);
    }

    /** Inside a user's graph nothing may wait, so kernels are unloaded later. */
    final void release(Compiled kernel) {
        compiled.release(kernel);
        if (visits.current().isEmpty()) {
            compiled.trim();
        }
    }

    /** For a kernel built on {@link WarpTasks}. */
    final void launchWarps(Compiled kernel, long tasks, boolean early) {
        if (tasks > 0) {
            kernel.launch(grid(WarpTasks.blocks(tasks, kernel.threads(), processors()), processors()), early);
        }
    }

    final KernelChoice choose(Problem problem, Phase phase) {
        return KernelChoice.of(problem, phase, profile, unit(problem.heads().dtype()));
    }

    final List<KernelChoice> choices(Problem problem) {
        return KernelChoice.all(problem, profile, unit(problem.heads().dtype()));
    }

    final GradientChoice choose(Problem problem, Totals totals, Sweep sweep, boolean deterministic) {
        return GradientChoice.of(
                problem,
                totals,
                sweep,
                deterministic,
                profile,
                unit(problem.heads().dtype()));
    }

    /** Of a table with room for them after its end. */
    final void listKeys(Compiled kernel, Problem problem, long table) {
        ListKeys.TABLE.set(arguments(), table);
        ListKeys.INDICES.set(
                arguments(), requireNonNull(problem.indices()).view().address());
        ListKeys.TOP_K.set(arguments(), problem.topK());
        kernel.launch(grid(KeyLists.count(problem), processors()));
    }

    /** For a kernel of {@link CopyRows}. */
    final void copy(Compiled kernel, Rows from, Rows to) {
        MemorySegment arguments = arguments();
        CopyRows.FROM.set(arguments, from);
        CopyRows.TO.set(arguments, to);
        CopyRows.OUTER.set(arguments, to.outer());
        CopyRows.ROWS.set(arguments, to.rows());
        CopyRows.HEADS.set(arguments, to.heads());
        CopyRows.CHANNELS.set(arguments, to.dim());
        long rows = (long) to.outer() * to.rows() * to.heads();
        launchWarps(kernel, rows * Math.ceilDiv(to.dim(), CopyRows.RUN), false);
    }

    @Override
    public Kernels kernels() {
        return Kernels.EMITTED;
    }

    @Override
    public Tiling tiling(Problem problem) {
        KernelChoice prefill = choose(problem, Phase.PREFILL);
        return new Tiling(
                prefill.describe(),
                choose(problem, Phase.DECODE).describe(),
                processors(),
                profile.cacheBytes(),
                profile.leastSplitKeys(),
                prefill.family() == Family.WGMMA ? 1 : Tiling.USUAL_DECODE_TILES);
    }

    @Override
    public boolean needsAlignedRows(Problem problem) {
        return choose(problem, Phase.PREFILL).family() != Family.GENERAL;
    }

    @Override
    public Coding fp8Coding(Problem problem) {
        return KernelChoice.fp8Coding(problem, profile, target());
    }

    @Override
    public GradientTiling gradientTiling(Problem problem, Totals totals, boolean deterministic) {
        GradientChoice keys = choose(problem, totals, new Sweep(Side.KEYS, Totals.Use.NONE), deterministic);
        return new GradientTiling(
                choose(problem, totals, new Sweep(Side.QUERIES, Totals.Use.NONE), deterministic)
                        .describe(),
                keys.describe(),
                keys.variant().fusion(),
                keys.variant().forward().scalesFirst() ? Remainders.TILE.keys() : 0,
                processors(),
                profile.cacheBytes());
    }

    @Override
    public Runner newRunner() {
        return new GpuRunner(this);
    }

    @Override
    public GradientRunner newGradientRunner(GradientSchedule schedule) {
        return new GpuGradients(this, schedule);
    }

    @Override
    public Centrer newCentrer() {
        return new GpuCentrer(this);
    }

    @Override
    public Mover newMover() {
        return new GpuMover(this);
    }

    @Override
    public void copy(Rows from, Rows to) {
        Compiled kernel = compile(
                List.of(CopyRows.class, from.dtype(), to.dtype()),
                target -> CopyRows.emit(from.dtype(), to.dtype(), target));
        copy(kernel, from, to);
    }

    @Override
    public void add(Rows term, Rows total) {
        copy(compile(List.of("add", term.dtype()), target -> CopyRows.adding(term.dtype(), target)), term, total);
    }

    @Override
    public int channelAt(Heads heads, int place) {
        return heads.isLatent() ? place : CodeOrder.channelAt(heads.coding(), place);
    }

    @Override
    public void merge(List<Partial> parts, Partial into) {
        Rows out = into.out();
        List<Partial> partials = Stream.concat(parts.stream(), Stream.of(into)).toList();
        ResultMerge.Form form =
                ResultMerge.Form.of(partials.stream().map(Partial::out).toList());
        Compiled kernel = compile(form, target -> ResultMerge.emit(form, target));
        MemorySegment arguments = arguments();
        for (int i = 0; i < partials.size(); i++) {
            ResultMerge.OUTS.get(i).set(arguments, partials.get(i).out());
            ResultMerge.LSES.get(i).set(arguments, partials.get(i).lse());
        }
        ResultMerge.OUTER.set(arguments, out.outer());
        ResultMerge.ROWS.set(arguments, out.rows());
        ResultMerge.HEADS.set(arguments, out.heads());
        ResultMerge.CHANNELS.set(arguments, out.dim());
        launchWarps(kernel, form.tasks(out), false);
    }

    @Override
    public int compilations() {
        return compiled.compilations();
    }

    @Override
    public void reportKernels(Consumer<String> changed) {
        listener = changed;
    }
}
