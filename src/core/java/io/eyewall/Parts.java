package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.cache.LayerShape;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.SideStream;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Transfers;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.Combinations;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Layout;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Origin;
import io.eyewall.internal.problem.Partial;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;
import io.eyewall.internal.problem.Totals;
import io.eyewall.internal.score.Derivative;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Not API. What {@code eyewall-ranks} needs of this package, to compute an attention in parts. */
public final class Parts {
    private static final Batch RAGGED = Batch.dense().raggedQueries(0).raggedKeys(0);

    private Parts() {}

    /** A layer of a cache. Those of equal {@code kind} share plans. */
    public record Layer(Heads heads, Rotation rotation, int pageSize, boolean windowed, Object kind) {}

    /** Checks ragged q, k and v against each other. */
    public static Heads heads(Device device, Attention attention, Tensor q, Tensor k, Tensor v) {
        Precision precision = attention.options().precision();
        require(precision.given() == null, "FP8 inputs with their own scales cannot be sharded");
        return device.custody()
                .call(() -> Inputs.of(device, RAGGED, precision, q, k, v).heads());
    }

    /** Checks a ragged whole, as planning it would. {@code layers} is 0 without a cache. */
    public static Problem problem(Device device, Attention attention, Heads heads, Layout layout, int layers) {
        Options options = attention.options();
        require(!options.splitting().cascade(), "cascade cannot be sharded");
        Problem problem = options.problem(heads, layout, new Options.Setting(false, false, true, 0, 0, false));
        device.custody().call(() -> new Lookups(device, options, problem, layers));
        return problem;
    }

    public static void requireBackward(Attention attention, Problem problem, Tensor k) {
        Options options = attention.options();
        Learned learned = options.training().learned();
        Combinations.requireBackward(problem, options.precision().coding());
        var _ = Derivative.of(problem.scoring().steps()); // refuses one that is too long
        Device device = k.device();
        device.custody().run(() -> {
            var _ = Totals.of(problem, k.rows(device, "k"), learned.tensors(), options.slopes());
            var _ = learned.targets(device, List.of(), problem.scoring().steps().tables());
        });
    }

    public static List<Tensor> learnedGradients(Attention attention) {
        return attention.options().training().learned().gradients();
    }

    /** With other tensors in place of its {@link #learnedGradients}. */
    public static Attention learningInto(Attention attention, List<Tensor> gradients) {
        Options.Training training = attention.options().training();
        return new Attention(attention
                .options()
                .with(new Options.Training(
                        training.dropout(),
                        training.deterministic(),
                        new Learned(training.learned().tensors(), gradients))));
    }

    /** Checks what a run would of the plan itself, and of the tensors that it looks up. */
    public static void requireRunnable(Plan plan) {
        plan.requireRunnable();
    }

    public static boolean quantises(Attention attention) {
        return attention.options().precision().coding() != Coding.NONE;
    }

    /** Lines that are equal on two devices if their attentions are. */
    public static List<String> describe(Device device, Attention attention) {
        return Fingerprint.of(attention.options(), view -> read(device, view));
    }

    /** For so many heads from {@code origin}, with scores that depend on places in the whole. No score step can be added after this. */
    public static Attention from(Attention attention, Origin origin, int heads) {
        return new Attention(Relocation.from(attention.options(), origin, heads));
    }

    /** As {@link Relocation#scattered}. */
    public static Attention scattered(
            Attention attention,
            int layer,
            boolean oneQueryEach,
            Function<Cell, Index> firstQuery,
            Function<Cell, Index> key) {
        return new Attention(Relocation.scattered(attention.options(), layer, oneQueryEach, firstQuery, key));
    }

    public static Attention withoutSinks(Attention attention) {
        Options options = attention.options();
        return new Attention(options.withPerHead(options.slopes(), null));
    }

    public static List<Layer> layers(KvCache cache) {
        return IntStream.range(0, cache.layers().count())
                .mapToObj(layer -> {
                    LayerShape shape = cache.layers().get(layer);
                    return new Layer(
                            shape.heads(),
                            shape.rotation(),
                            cache.layers().pageSize(),
                            shape.retention().isWindowed(),
                            cache.memory().layer(layer).bank());
                })
                .toList();
    }

    /** Over fewer of the step's keys. */
    public static StepPlan plan(Attention attention, Step step, int layer, UnaryOperator<Layout> narrowing) {
        return step.plan(attention.options(), layer, narrowing);
    }

    /** Checks that it is open, and on the device. */
    public static View view(Device device, String name, Tensor tensor) {
        return device.custody().call(() -> tensor.readable(device, name));
    }

    /** A packed copy. */
    public static MemorySegment read(Device device, View view) {
        return device.custody().call(() -> Transfers.snapshot(view));
    }

    /** Uninitialised. */
    public static Tensor allocate(Device device, DType dtype, long... shape) {
        return device.custody().call(() -> device.allocate(dtype, shape));
    }

    /** Uninitialised, with the lse that goes with such an out. */
    public static Result allocateResult(Device device, DType dtype, long... outShape) {
        return device.custody()
                .call(() -> Result.compute(
                        device, dtype, Arrays.stream(outShape).boxed().toList(), _ -> {}));
    }

    public static Optional<SideStream> newSideStream(Device device) {
        return device.custody().call(() -> device.engine().newSideStream());
    }

    /** From two to {@link Partial#MOST_MERGED} results. Any of them, and the target, may be F32 beside one 16-bit type. */
    public static void merge(List<Result> parts, Result into) {
        Device device = into.out().device();
        device.custody().run(() -> {
            Function<Result, Partial> partial = each ->
                    each.partial(device, each.out().dtype(), into.out().view().shape());
            into.out().markWritten(device, "out");
            into.lse().markWritten(device, "lse");
            Partial joined = partial.apply(into);
            device.engine().merge(parts.stream().map(partial).toList(), joined);
            joined.out().written();
            joined.lse().written();
        });
    }

    /** To an F32 total of its shape, which is that of q. */
    public static void add(Tensor term, Tensor total) {
        Device device = total.device();
        device.custody().run(() -> {
            total.requireForm("a total", DType.F32, term.view().shape());
            total.markWritten(device, "a total");
            Rows rows = total.rows(device, "a total");
            device.engine().add(term.rows(device, "a term"), rows);
            rows.written();
        });
    }

    /** Turns {@code [tokens, heads, size]} in place, each token by its position. */
    public static void rotate(Tensor tensor, Rotation rotation, int[] positions) {
        Device device = tensor.device();
        device.custody().run(() -> {
            tensor.markWritten(device, "q");
            Rows rows = tensor.rows(device, "q");
            List<Moves.Move> moves = IntStream.range(0, rows.rows())
                    .mapToObj(row -> Moves.Move.inPlace(row, positions[row]))
                    .toList();
            try (Mover mover = device.engine().newMover()) {
                mover.load(new Moves(moves, rotation));
                mover.run(List.of(new Route(rows, rows).rotating()));
            }
            rows.written();
        });
    }
}
