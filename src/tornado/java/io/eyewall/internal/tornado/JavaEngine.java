package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.DType;
import io.eyewall.DeviceException;
import io.eyewall.Kernels;
import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.engine.GradientRunner;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.Probe;
import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.gpu.Lodger;
import io.eyewall.internal.gpu.Mirrors;
import io.eyewall.internal.gpu.UnitCheck;
import io.eyewall.internal.gpu.Visits;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Fusion;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.GradientTiling;
import io.eyewall.internal.plan.Kernel;
import io.eyewall.internal.plan.KeyLists;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.plan.Tiling;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Pages;
import io.eyewall.internal.problem.Partial;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Totals;
import io.eyewall.kernels.tornado.ConvertTasks;
import io.eyewall.kernels.tornado.GradientTask;
import io.eyewall.kernels.tornado.ListTask;
import io.eyewall.kernels.tornado.SmallFloats;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import uk.ac.manchester.tornado.api.KernelContext;

/** The Java kernels on any back end of TornadoVM, over tensors that stay on the device. Calls return when the work is done. */
final class JavaEngine implements Lodger {
    private static final int GROUP = 64;

    final JavaKernels kernels;
    private final Accelerator accelerator;
    private final Profile profile;
    private final Visits visits = new Visits();
    private final Queue queue;
    private final Buffers buffers;
    private final Mirrors mirrors;
    private final Set<Storage> padded = Collections.newSetFromMap(new WeakHashMap<>());

    /** The types that must yet pass their check. */
    private final Set<DType> unproven = EnumSet.noneOf(DType.class);

    /** One that is {@code untested} checks itself before it first plans in a type. */
    JavaEngine(Accelerator accelerator, Profile profile, boolean untested) {
        this.accelerator = accelerator;
        this.profile = profile;
        queue = new Queue(accelerator, visits);
        buffers = new Buffers(queue, Buffers.HEADER, () -> {});
        mirrors = new Mirrors(accelerator.name, buffers::allocate, visits);
        kernels = new JavaKernels(buffers);
        if (untested) {
            unproven.addAll(List.of(DType.F32, DType.F16, DType.BF16));
        }
    }

    @Override
    public Kernels kernels() {
        return Kernels.JAVA;
    }

    @Override
    public Visits visits() {
        return visits;
    }

    @Override
    public Mirrors mirrors() {
        return mirrors;
    }

    @Override
    public long borrow(long pointer) {
        return buffers.borrow(pointer);
    }

    @Override
    public void forget(long address) {
        buffers.forget(address);
    }

    @Override
    public boolean readsQuads() {
        return true;
    }

    @Override
    public Pages allocatePages(CacheShape shape) {
        Pages pages = shape.allocate(bytes -> {
            Packing.reachable(Buffers.HEADER, bytes, Long.BYTES);
            return allocate(bytes);
        });
        padded.addAll(List.of(pages.keys().storage(), pages.values().storage()));
        return pages;
    }

    /** Whether its rows have zeros up to a whole quad. */
    boolean isPadded(Storage storage) {
        return padded.contains(storage);
    }

    Shape shape(Problem problem) {
        return Shape.of(problem, profile, accelerator);
    }

    @Override
    public Tiling tiling(Problem problem) {
        requireProven(problem.heads().dtype());
        String why = "profile " + profile.name();
        Shape shape = shape(problem);
        String kind = shape.tensorCores() ? "portable tensor-core " : "portable ";
        return new Tiling(
                new Kernel(kind + "prefill", shape.prefill(), why),
                new Kernel(kind + "decode", shape.decode(), why),
                accelerator.processors(),
                profile);
    }

    @Override
    public GradientTiling gradientTiling(Problem problem, Totals totals, boolean deterministic) {
        requireProven(problem.heads().dtype());
        Tile tile = profile.tile("tornado.backward", problem.heads().widest());
        int quads = Math.ceilDiv(problem.heads().widest(), 4);
        profile.check(
                GradientTask.accepts(tile, quads)
                        && accelerator.fits(profile, tile, GradientTask.localBytes(tile, quads)),
                "tornado.backward",
                "has a tile that its kernel or " + accelerator.name + " cannot run: see docs/profiles.md");
        Kernel kernel = new Kernel("portable backward", tile, "profile " + profile.name());
        return new GradientTiling(kernel, kernel, Fusion.NONE, 0, accelerator.processors(), profile.cacheBytes());
    }

    @Override
    public Runner newRunner() {
        return new JavaRunner(this);
    }

    @Override
    public GradientRunner newGradientRunner(GradientSchedule schedule) {
        return new JavaGradients(this, schedule);
    }

    @Override
    public Centrer newCentrer() {
        return new JavaCentrer(this);
    }

    @Override
    public Mover newMover() {
        return new JavaMover(this);
    }

    @Override
    public void copy(Rows from, Rows to) {
        try (Workspace workspace = new Workspace(this)) {
            new Packing(this, workspace).copy(from, to);
        }
    }

    @Override
    public void convert(View from, View to) {
        boolean narrows = from.dtype().isFloat();
        int format = Formats.of(narrows ? from.dtype() : to.dtype());
        int small = Formats.of(narrows ? to.dtype() : from.dtype());
        int bytes = from.dtype().bytes();
        long source = Packing.reachable(from.address(), from.elements() * bytes, Long.BYTES);
        long target = Packing.reachable(to.address(), to.elements() * to.dtype().bytes(), Long.BYTES);
        try (Workspace workspace = new Workspace(this)) {
            long range = workspace.upload(
                    MemorySegment.ofArray(new long[] {JavaKernels.byteOf(source) / bytes, from.elements()}));
            long reals = workspace.upload(MemorySegment.ofArray(Formats.tables(format, SmallFloats.TABLES)));
            kernels.launch(
                    Math.ceilDiv(from.elements(), ConvertTasks.PER_THREAD),
                    GROUP,
                    on -> createPackage(
                            CompiledTask.ID,
                            narrows ? ConvertTasks::narrow : ConvertTasks::widen,
                            new KernelContext(),
                            on.words(source),
                            on.words(target),
                            on.words(range),
                            on.reals(reals),
                            format,
                            small));
        }
    }

    @Override
    public void merge(List<Partial> parts, Partial into) {
        JavaPairs.merge(this, parts, into);
    }

    @Override
    public void add(Rows term, Rows total) {
        JavaPairs.add(this, term, total);
    }

    @Override
    public List<Millis> time(Runnable call, int repeats) {
        return queue.time(call, repeats);
    }

    @Override
    public Probe copyProbe() {
        return Probes.copy(queue);
    }

    @Override
    public Probe productProbe(DType dtype) {
        return Probes.products(queue);
    }

    @Override
    public int compilations() {
        return kernels.compilations();
    }

    @Override
    public long bytes() {
        return buffers.bytes();
    }

    @Override
    public void close() {
        try (queue) {
            kernels.close();
        }
    }

    private void requireProven(DType dtype) {
        if (unproven.contains(dtype)) {
            try (JavaEngine trial = new JavaEngine(accelerator, profile, false)) {
                UnitCheck.fault(trial, dtype, true).ifPresent(why -> {
                    throw new DeviceException("Eyewall was never tested on " + accelerator.name
                            + " with this TornadoVM, and its check there failed: " + why);
                });
            }
            unproven.remove(dtype);
        }
    }

    /** Makes the {@link KeyLists} of the table at {@code words}. */
    void listKeys(Workspace workspace, Problem problem, View indices, long words) {
        long from = Packing.reachable(indices.address(), indices.span() * Integer.BYTES, Integer.BYTES);
        long settings = workspace.upload(
                MemorySegment.ofArray(new int[] {(int) (JavaKernels.byteOf(from) / Integer.BYTES), problem.topK()}));
        kernels.launch(
                (long) KeyLists.count(problem) * ListTask.GROUP,
                ListTask.GROUP,
                on -> createPackage(
                        CompiledTask.ID,
                        ListTask::list,
                        new KernelContext(),
                        on.ints(words),
                        on.ints(from),
                        on.ints(settings)));
    }
}
