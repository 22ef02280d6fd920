package io.eyewall;

import static io.eyewall.internal.Checks.requireState;
import static java.util.Objects.requireNonNull;

import io.eyewall.internal.cache.LayerShape;
import io.eyewall.internal.cache.Layers;
import io.eyewall.internal.cache.Reservation;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.engine.Runner;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Pages;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A cache's pages on its device, and the kernels that fill them. */
final class CacheMemory implements AutoCloseable {
    private final Device device;
    private final Layers layers;
    private final List<PageBank> banks = new ArrayList<>();
    private final Map<Integer, Layer> byOwner = new HashMap<>();

    /** A step's rows in the cache's own type: keys between their rotation and their quantising, and q and out that have another. */
    private final Map<List<Object>, Storage> between = new HashMap<>();

    // Kept from step to step, so that their device memory stays where a replay recorded it.
    private final List<Runner> runners = new ArrayList<>();
    private final Map<Appending, Mover> appenders = new LinkedHashMap<>();
    private final TreeTable trees;
    private final CacheCentres centres;

    private Runnable reload = () -> {};

    /** A layer on the device. */
    record Layer(LayerShape shape, PageBank bank, Pages pages, Mover appender) {}

    private record Appending(int group, Rotation rotation) {}

    private record Kind(int group, Heads heads) {}

    CacheMemory(Device device, Layers layers) {
        this.device = device;
        this.layers = layers;
        this.trees = new TreeTable(device);
        this.centres = new CacheCentres(device.engine(), layers);
        try {
            layers.owners()
                    .boxed()
                    .collect(Collectors.groupingBy(
                            layer -> new Kind(
                                    layers.groupOf(layer), layers.get(layer).heads()),
                            LinkedHashMap::new,
                            Collectors.toList()))
                    .forEach(this::addBank);
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    void requireOpen() {
        banks.getFirst().requireOpen();
    }

    /** Whether one plan serves every layer. */
    boolean hasOneKind() {
        return banks.size() == 1;
    }

    /** Whether every layer's queries are turned alike. */
    boolean hasOneRotation() {
        return hasOneKind() && appenders.size() == 1;
    }

    Layer layer(int layer) {
        return requireNonNull(byOwner.get(layers.get(layer).owner()));
    }

    CacheCentres centres() {
        return centres;
    }

    TreeTable trees() {
        return trees;
    }

    /**
     * Readies a step, from each group's moves. If that fails, the step before is still ready. Pages are written last, as nothing can undo that.
     */
    void prepare(Reservation reservation, List<List<Move>> appends, List<List<Move>> copies) {
        try {
            load(reservation, appends);
            for (int group = 0; group < copies.size(); group++) {
                copy(group, copies.get(group));
            }
            reload = () -> load(reservation, appends);
        } catch (RuntimeException | Error e) {
            reload.run();
            throw e;
        }
    }

    /** As {@link PageBank#copy}, in every layer of a group. */
    void copy(int group, List<Move> moves) {
        banks.stream().filter(bank -> bank.group() == group).forEach(bank -> bank.copy(moves));
    }

    /** {@code values} is null for latents. */
    void append(Layer layer, Rows keys, @Nullable Rows values) {
        boolean rotates = layer.shape.rotation().pairs() > 0;
        Route first = new Route(keys, layer.pages.keys());
        if (rotates && layer.pages.keys().codes() != null) {
            Rows rotated = between("k", layer, keys);
            layer.appender.run(List.of(new Route(keys, rotated).rotating().keepingRows()));
            first = new Route(rotated, layer.pages.keys());
        } else if (rotates) {
            first = first.rotating();
        }
        first = first.about(centres.find(layer.shape, first.from()));
        layer.appender.run(values == null ? List.of(first) : List.of(first, new Route(values, layer.pages.values())));
    }

    void rotate(Layer layer, Rows queries) {
        requireState(
                layer.shape.rotation().pairs() > 0,
                hasOneRotation() ? "the cache has no rotary embedding" : "this layer has no rotary embedding");
        layer.appender.run(List.of(new Route(queries, queries).rotating().keepingRows()));
        queries.written();
    }

    /** Runs {@code attend} on a step's q and out in the cache's type, whichever they have. */
    void inOwnType(Layer layer, Rows q, Rows out, BiConsumer<Rows, Rows> attend) {
        DType own = layer.shape.heads().dtype();
        Rows queries = q.dtype() == own ? q : between("q", layer, q);
        Rows results = out.dtype() == own ? out : between("out", layer, out);
        if (q.dtype() != own) {
            layer.appender.run(List.of(new Route(q, queries).keepingRows()));
        }
        attend.accept(queries, results);
        if (out.dtype() != own) {
            layer.appender.run(List.of(new Route(results, out).keepingRows()));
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
        return List.of(
                centres.recordingKey(),
                appenders.values().stream().map(Mover::recordingKey).toList());
    }

    @Override
    public void close() {
        runners.forEach(Runner::close);
        appenders.values().forEach(Mover::close);
        between.values().forEach(Storage::close);
        trees.close();
        centres.close();
        banks.forEach(PageBank::close);
    }

    private void addBank(Kind kind, List<Integer> owners) {
        Engine engine = device.engine();
        int pages = layers.groups().get(kind.group).pages();
        PageBank bank = new PageBank(
                device,
                new CacheShape(kind.heads, owners.size(), pages, layers.pageSize(), engine.readsQuads()),
                kind.group);
        banks.add(bank);
        for (int index = 0; index < owners.size(); index++) {
            LayerShape shape = layers.get(owners.get(index));
            Mover appender =
                    appenders.computeIfAbsent(new Appending(kind.group, shape.rotation()), _ -> engine.newMover());
            byOwner.put(
                    shape.owner(),
                    new Layer(shape, bank, bank.layer(index, shape.keyUnit(), shape.valueUnit()), appender));
        }
    }

    private void load(Reservation reservation, List<List<Move>> appends) {
        centres.load(reservation);
        appenders.forEach(
                (appending, mover) -> mover.load(new Moves(appends.get(appending.group), appending.rotation)));
    }

    /** Room for the largest step is allocated when it is first needed, and then never moves. */
    private Rows between(String name, Layer layer, Rows like) {
        DType own = layer.shape.heads().dtype();
        Storage storage = between.computeIfAbsent(
                List.of(name, like.heads(), like.dim()),
                _ -> device.engine().allocate(View.bytes(own, layers.maxTokens(), like.heads(), like.dim())));
        return Rows.of(name, View.contiguous(storage, own, like.rows(), like.heads(), like.dim()));
    }
}
