package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Records;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Gather;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Pages;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;
import io.eyewall.internal.problem.Span;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A plan's quantised copies of its inputs, and the problem over those. */
final class Quantised implements AutoCloseable {
    private static final List<String> SCALES = List.of("q's scales", "k's scales", "v's scales");

    final Problem problem;
    private final Device device;
    private final Precision precision;
    private final Storage storage;
    private final Rows keys;
    private final Rows values;
    private final @Nullable Rows queries;
    private final Mover keyMover;
    private final Mover queryMover;
    private final int hadamard;
    private @Nullable PlanCentres centres;

    Quantised(Device device, Precision precision, Problem plain, Inputs inputs) {
        this.device = device;
        this.precision = precision;
        requireScalesFit(plain);
        require(
                !plain.heads().isLatent() || precision.keyUnit() == precision.valueUnit(),
                "a latent is both key and value, so their FP4 scales must be equal");
        Engine engine = device.engine();
        boolean fp8 = precision.coding().isFp8Attention();
        Gather gather =
                fp8 ? Gather.ofBlocks(plain) : Gather.ofRows(plain, inputs.k().outer());
        List<Move> queryMoves = fp8 ? Gather.queryBlocks(plain.layout()) : List.of();
        Heads heads = plain.heads().storedAs(fp8 ? engine.fp8Coding(plain) : precision.coding());
        hadamard = fp8 && precision.given() == null ? Coding.hadamardSize(heads.dim()) : 1;
        // The rotation is not normalised, so it multiplies every product by its size.
        this.problem = new Problem(
                heads,
                gather.layout(),
                plain.scoring().scaledBy(1f / hadamard),
                plain.splitting(),
                fp8 ? heads.valueDim() * heads.dtype().bytes() % Rows.VECTOR_BYTES == 0 : plain.vectorised(),
                plain.indices());

        CacheShape shape = new CacheShape(
                heads, 1, Math.max(1, gather.pages()), gather.layout().pageSize(), engine.readsQuads());
        Rows q = inputs.q();
        Records record = Records.ofQueries(heads.dim());
        long token = (long) record.bytes() * q.heads();
        this.storage = engine.allocate(shape.bytes() + (fp8 ? View.bytes(DType.BOOL, q.outer(), q.rows(), token) : 0));
        Pages pages = shape.pages(storage);
        this.keys =
                pages.keys().with(codes -> codes.withUnit(precision.keyUnit()).withHadamard(hadamard));
        this.values = pages.values().with(codes -> codes.withUnit(precision.valueUnit()));
        this.queries = fp8
                ? new Rows(
                        storage,
                        heads.dtype(),
                        shape.bytes(),
                        q.outer(),
                        q.rows(),
                        q.heads(),
                        q.dim(),
                        token * q.rows(),
                        token,
                        record.bytes(),
                        record.keyCodes().withHadamard(hadamard))
                : null;
        this.keyMover = engine.newMover();
        this.queryMover = engine.newMover();
        try {
            storage.zero(); // kernels read a few slots before a window's first key
            keyMover.load(new Moves(gather.moves(), Rotation.NONE));
            queryMover.load(new Moves(queryMoves, Rotation.NONE));
            if (heads.centresKeys() && precision.given() == null) {
                centres = new PlanCentres(engine, plain, q, gather.centring(plain));
            }
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    void fill(Rows q, Rows k, Rows v) {
        Route ofKeys = new Route(k, keys, scales(1)).about(centres == null ? null : centres.find(k));
        List<Route> routes = List.of(ofKeys, new Route(v, values, scales(2)));
        if (queries != null) {
            queryMover.run(List.of(new Route(q, queries, scales(0))));
            if (centres != null) {
                centres.shift(q, hadamard);
            }
        }
        keyMover.run(problem.heads().isLatent() ? routes.subList(0, 1) : routes);
    }

    /** A cache format leaves q as it is. */
    Rows queries(Supplier<Rows> plain) {
        return queries == null ? plain.get() : queries;
    }

    /** For what {@link #queries} gave. */
    @Nullable
    Rows shifts(Rows q) {
        if (centres != null && queries == null) {
            centres.shift(q, 1);
        }
        return centres == null ? null : centres.shifts();
    }

    Rows keys() {
        return keys;
    }

    Rows values() {
        return values;
    }

    @Override
    public void close() {
        keyMover.close();
        queryMover.close();
        storage.close();
        if (centres != null) {
            centres.close();
        }
    }

    private @Nullable Rows scales(int input) {
        if (precision.given() == null) {
            return null;
        }
        View view = precision.given().scales().get(input);
        device.custody().use(SCALES.get(input), view.storage());
        return Rows.ofScalars(SCALES.get(input), view);
    }

    private void requireScalesFit(Problem plain) {
        List<Span> spans = plain.layout().spans();
        for (int input = 0; input < SCALES.size(); input++) {
            Rows scales = scales(input);
            int heads = input == 0 ? plain.heads().query() : plain.heads().kv();
            int blocks = Math.ceilDiv(
                    spans.stream()
                            .mapToInt(input == 0 ? Span::queries : Span::keys)
                            .max()
                            .orElse(0),
                    Coding.BLOCK);
            require(
                    scales == null
                            || ((scales.outer() == 1 || scales.outer() == spans.size())
                                    && (scales.heads() == 1 || scales.heads() == heads)
                                    && (scales.rows() == 1 || scales.rows() >= blocks)),
                    "%s do not broadcast to [%d, %d, %d]: sequences, heads, and blocks of 128 tokens",
                    SCALES.get(input),
                    spans.size(),
                    heads,
                    blocks);
        }
    }
}
