package io.eyewall.internal.cache;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.Heads;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** All that is fixed about a cache. */
public final class Layers {
    private final List<LayerShape> shapes;
    private final List<Retention> groups;
    private final BitSet owners = new BitSet();
    private final int pageSize;
    private final int maxTokens;

    /** {@code maxTokens} is the most new tokens in one step. */
    public Layers(List<LayerShape> shapes, int pageSize, int maxTokens) {
        this.shapes = shapes;
        this.groups = shapes.stream().map(LayerShape::retention).distinct().toList();
        this.pageSize = pageSize;
        this.maxTokens = maxTokens;
        shapes.forEach(shape -> owners.set(shape.owner()));
    }

    public int count() {
        return shapes.size();
    }

    public LayerShape get(int layer) {
        require(0 <= layer && layer < count(), "there is no layer %d in a cache of %d", layer, count());
        return shapes.get(layer);
    }

    public List<LayerShape> all() {
        return shapes;
    }

    /** The layers that store keys. */
    public IntStream owners() {
        return owners.stream();
    }

    public List<Retention> groups() {
        return groups;
    }

    public int groupOf(int layer) {
        return groups.indexOf(get(layer).retention());
    }

    boolean centresKeys() {
        return shapes.stream().anyMatch(shape -> shape.heads().centresKeys());
    }

    public int pageSize() {
        return pageSize;
    }

    public int maxTokens() {
        return maxTokens;
    }

    /** All that a saved sequence must agree with, as its file names it. Files hold these very texts, so they cannot change within a version. */
    public Map<String, String> describe() {
        Map<String, String> fields = new LinkedHashMap<>();
        fields.put("layers", Integer.toString(count()));
        for (int layer = 0; layer < count(); layer++) {
            LayerShape shape = get(layer);
            fields.put("layers." + layer, shape.owner() == layer ? describe(shape) : "shares=" + shape.owner());
        }
        return fields;
    }

    private String describe(LayerShape shape) {
        Heads heads = shape.heads();
        Retention kept = shape.retention();
        return "dtype=" + heads.dtype()
                + " format="
                + (heads.coding() == Coding.NONE ? "PLAIN" : heads.coding().label())
                + (heads.coding().hasNarrowScales() ? " scales=" + shape.keyUnit() + "," + shape.valueUnit() : "")
                + " heads=" + heads.kv() + " sizes=" + heads.dim() + "," + heads.valueDim()
                + (kept.isWindowed() ? " window=" + kept.window() + "," + kept.first() + " page=" + pageSize : "")
                + (shape.rotation().pairs() > 0 ? " rotary=" + shape.rotation().digest() : "");
    }

    /** Those that store keys, and are not among {@code filled}. */
    BitSet lacking(BitSet filled) {
        BitSet lacking = (BitSet) owners.clone();
        lacking.andNot(filled);
        return lacking;
    }
}
