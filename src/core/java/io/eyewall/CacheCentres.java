package io.eyewall;

import static java.util.Objects.requireNonNull;

import io.eyewall.internal.cache.LayerShape;
import io.eyewall.internal.cache.Layers;
import io.eyewall.internal.cache.Reservation;
import io.eyewall.internal.engine.Centrer;
import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.RowPairs;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.Centring;
import io.eyewall.internal.problem.Centring.Place;
import io.eyewall.internal.problem.Rotation;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The centres of a quantised cache's keys, a row of them for each sequence that started anew, and its queries' shifts: see {@link Centring}. */
final class CacheCentres implements AutoCloseable {
    private static final int LEAST_ROWS = 16;

    private final Engine engine;
    private final Layers layers;

    /** By layer, where its centres are in a row. */
    private final Map<Integer, Long> firstFloats = new HashMap<>();

    private final Map<Rotation, Centrer> centrers = new LinkedHashMap<>();
    private final Map<Integer, Centrer> byLayer = new HashMap<>();
    private long rowFloats;
    private @Nullable View table;
    private @Nullable Storage shifts;

    CacheCentres(Engine engine, Layers layers) {
        this.engine = engine;
        this.layers = layers;
        layers.owners()
                .mapToObj(layers::get)
                .filter(shape -> shape.heads().centresKeys())
                .forEach(shape -> {
                    firstFloats.put(shape.owner(), rowFloats);
                    rowFloats += floats(shape);
                    byLayer.put(shape.owner(), centrers.computeIfAbsent(shape.rotation(), _ -> engine.newCentrer()));
                });
    }

    /** Makes sure that there is such a row. The table moves only to grow. */
    void reserve(int row) {
        if (centrers.isEmpty() || (table != null && row < table.size(0))) {
            return;
        }
        if (shifts == null) {
            int heads = layers.all().stream()
                    .mapToInt(shape -> shape.heads().query())
                    .max()
                    .orElseThrow();
            shifts = engine.allocate(View.bytes(DType.F32, heads, layers.maxTokens()));
        }
        long[] shape = {Math.max(LEAST_ROWS, 2L * row), rowFloats};
        View larger = View.contiguous(engine.allocate(View.bytes(DType.F32, shape)), DType.F32, shape);
        larger.storage().zero();
        if (table != null) {
            RowPairs.forEach(table, larger.slice(0, 0, table.size(0)), engine::copy);
            table.storage().close();
        }
        table = larger;
    }

    void load(Reservation reservation) {
        if (centrers.isEmpty()) {
            return;
        }
        List<Centring.Sample> samples = new ArrayList<>();
        List<Centring.Query> queries = new ArrayList<>();
        reserve(0);
        for (int b = 0; b < reservation.accounts().size(); b++) {
            int first = queries.size();
            int row = reservation.centre(b);
            reserve(row);
            if (reservation.findsCentre(b)) {
                samples.add(Centring.Sample.of(row, reservation.tokens(b), i -> new Place(0, first + i)));
            }
            for (int i = 0; i < reservation.tokens(b); i++) {
                queries.add(new Centring.Query(row, new Place(0, first + i)));
            }
        }
        centrers.forEach((rotation, centrer) -> centrer.load(new Centring(rotation.moving(), samples, queries)));
    }

    /** Null unless the layer is centred. */
    @Nullable
    Rows of(LayerShape shape) {
        Long first = firstFloats.get(shape.owner());
        if (first == null) {
            return null;
        }
        View all = requireNonNull(table);
        long floats = Centring.floats(shape.heads().dim());
        return Rows.of(
                "the centres",
                new View(
                        all.storage(),
                        DType.F32,
                        first,
                        List.of(all.size(0), 1L, (long) shape.heads().kv(), floats),
                        List.of(rowFloats, 0L, floats, 1L)));
    }

    /** The same, after finding those of the sequences that start with these keys. */
    @Nullable
    Rows find(LayerShape shape, Rows keys) {
        Rows centres = of(shape);
        if (centres != null) {
            requireNonNull(byLayer.get(shape.owner())).find(keys, centres);
        }
        return centres;
    }

    @Nullable
    Rows shifts(LayerShape shape, Rows q) {
        Rows centres = of(shape);
        if (centres == null) {
            return null;
        }
        Rows result =
                Rows.ofScalars("the shifts", View.contiguous(requireNonNull(shifts), DType.F32, q.heads(), q.rows()));
        requireNonNull(byLayer.get(shape.owner())).shift(q, centres, 1, result);
        return result;
    }

    Object recordingKey() {
        return List.of(
                Optional.ofNullable(table),
                centrers.values().stream().map(Centrer::recordingKey).toList());
    }

    @Override
    public void close() {
        centrers.values().forEach(Centrer::close);
        Optional.ofNullable(table).map(View::storage).ifPresent(Storage::close);
        Optional.ofNullable(shifts).ifPresent(Storage::close);
    }

    private static long floats(LayerShape shape) {
        return (long) shape.heads().kv() * Centring.floats(shape.heads().dim());
    }
}
