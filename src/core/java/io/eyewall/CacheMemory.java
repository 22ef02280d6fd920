package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.cache.Reservation;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Pages;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A cache's pages on its device, and the kernels that fill them. */
final class CacheMemory implements AutoCloseable {
    private final Device device;
    private final CacheShape shape;
    private final Rotation rotation;
    private final Pages pages;
    private final Lifetime ofPages;
    private final Pages[] layers;

    /** A step's rows in the cache's own type: keys between their rotation and their quantising, and q and out that have another. */
    private final Map<String, Storage> between = new HashMap<>();

    // Kept from step to step, so that their device memory stays where a replay recorded it.
    private final List<Runner> runners = new ArrayList<>();
    private final Mover appender;

    private final Mover copier;
    private List<Move> loaded = List.of();

    /** One for all layers, or one a layer. */
    record Scales(List<Float> keys, List<Float> values) {}

    CacheMemory(Device device, CacheShape shape, Rotation rotation, Scales scales) {
        this.device = device;
        this.shape = shape;
        this.rotation = rotation;
        Engine engine = device.engine();
        this.pages = engine.allocatePages(shape);
        this.ofPages = device.custody().adopt(pages.keys().storage());
        ofPages.moveTo(null); // they go with the cache, whichever scope keeps that
        this.layers = IntStream.range(0, shape.layers())
                .mapToObj(layer -> new Pages(
                        ofLayer(pages.keys(), layer, scales.keys), ofLayer(pages.values(), layer, scales.values)))
                .toArray(Pages[]::new);
        this.appender = engine.newMover();

        this.copier = engine.newMover();
    }

    CacheShape shape() {
        return shape;
    }

    void requireOpen() {
        device.custody().use("the cache", pages.keys().storage());
    }

    Pages layer(int layer) {
        require(0 <= layer && layer < shape.layers(), "there is no layer %d in a cache of %d", layer, shape.layers());
        return layers[layer];
    }

    /** Readies a step. If that fails, the step before is still ready. Pages are written last, as nothing can undo that. */
    void prepare(List<Move> moves, List<Reservation.Copy> copies) {
        try {
            appender.load(new Moves(moves, rotation));
            copyOnWrite(copies);
            loaded = moves;
        } catch (RuntimeException | Error e) {
            if (!loaded.isEmpty()) {
                appender.load(new Moves(loaded, rotation));
            }
            throw e;
        }
    }

    /** {@code values} is null for latents. */
    void append(Pages layer, Rows keys, @Nullable Rows values) {
        Route first = new Route(keys, layer.keys());
        if (rotation.pairs() > 0 && layer.keys().codes() != null) {
            Rows rotated = between("k", keys);
            appender.run(List.of(new Route(keys, rotated).rotating().keepingRows()));
            first = new Route(rotated, layer.keys());
        } else if (rotation.pairs() > 0) {
            first = first.rotating();
        }
        appender.run(values == null ? List.of(first) : List.of(first, new Route(values, layer.values())));
    }

    void rotate(Rows queries) {
        requireState(rotation.pairs() > 0, "the cache has no rotary embedding");
        appender.run(List.of(new Route(queries, queries).rotating().keepingRows()));
        queries.written();
    }

    /** Runs {@code attend} on a step's q and out in the cache's type, whichever they have. */
    void inOwnType(Rows q, Rows out, BiConsumer<Rows, Rows> attend) {
        DType own = shape.heads().dtype();
        Rows queries = q.dtype() == own ? q : between("q", q);
        Rows results = out.dtype() == own ? out : between("out", out);
        if (q.dtype() != own) {
            appender.run(List.of(new Route(q, queries).keepingRows()));
        }
        attend.accept(queries, results);
        if (out.dtype() != own) {
            appender.run(List.of(new Route(results, out).keepingRows()));
        }
    }

    /** The runner of a step's {@code index}th plan. */
    Runner runner(int index) {
        if (index == runners.size()) {
            runners.add(device.engine().newRunner());
        }
        return runners.get(index);
    }

    Object recordingKey() {
        return appender.recordingKey();
    }

    @Override
    public void close() {
        runners.forEach(Runner::close);
        List.of(appender, copier).forEach(Mover::close);
        between.values().forEach(Storage::close);
        ofPages.end();
        pages.values().storage().close();
    }

    /** Room for the largest step is allocated when it is first needed, and then never moves. */
    private Rows between(String name, Rows like) {
        DType own = shape.heads().dtype();
        Storage storage = between.computeIfAbsent(
                name, _ -> device.engine().allocate(View.bytes(own, shape.maxTokens(), like.heads(), like.dim())));
        return Rows.of(name, View.contiguous(storage, own, like.rows(), like.heads(), like.dim()));
    }

    private void copyOnWrite(List<Reservation.Copy> copies) {
        List<Move> moves = new ArrayList<>();
        for (Reservation.Copy copy : copies) {
            for (int layer = 0; layer < shape.layers(); layer++) {
                int first = layer * shape.pages();
                for (int slot = 0; slot < copy.tokens(); slot++) {
                    moves.add(new Move(first + copy.from(), slot, first + copy.to(), slot, 0));
                }
            }
        }
        if (!moves.isEmpty()) {
            copier.load(new Moves(moves, Rotation.NONE));
            copier.run(shape.copying(pages));
        }
    }

    private Rows ofLayer(Rows all, int layer, List<Float> scales) {
        return all.outerRange(layer * shape.pages(), shape.pages())
                .with(codes -> codes.withUnit(scales.get(layer % scales.size())));
    }
}
