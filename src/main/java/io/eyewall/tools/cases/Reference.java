package io.eyewall.tools.cases;

import io.eyewall.DType;
import io.eyewall.internal.memory.Elements;
import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;

/** Attention in float64, one row at a time, written straight from its definition. Every engine is judged against it. */
public final class Reference {
    private final Case source;
    private final CaseLayout layout;
    private final HostArray values;
    private final int dim;
    private final int valueDim;
    private final boolean causal;
    private final CaseOptions.Window window;
    private final double scale;
    private final double softcap;

    @SuppressWarnings("ArrayRecordComponent") // a result to read, never compared
    public record Row(double[] out, double lse) {}

    public Reference(Case source) {
        this.source = source;
        layout = new CaseLayout(source);
        values = source.get(source.has("v") ? "v" : "k");
        dim = source.get("k").shape().getLast().intValue();
        valueDim = source.options()
                .integer("value-dim")
                .orElse(values.shape().getLast().intValue());
        causal = source.options().flag("causal");
        window = source.options().window();
        scale = source.options().number("scale").orElse(1 / Math.sqrt(dim));
        softcap = source.options().number("softcap").orElse(0.0);
    }

    public long position(int b, int query) {
        return (long) query + source.options().integer("query-offset").orElse(layout.keys(b) - layout.queries(b));
    }

    /** The keys that the window lets a query at {@code position} see are from here up to {@link #keyEnd}. */
    public int keyBegin(int b, long position) {
        return window.left() < 0 ? 0 : Math.clamp(position - window.left(), 0, layout.keys(b));
    }

    public int keyEnd(int b, long position) {
        int right = causal ? 0 : window.right();
        return right < 0 ? layout.keys(b) : Math.clamp(position + right + 1, 0, layout.keys(b));
    }

    /** {@code round} is applied wherever plain attention would store a result: the identity for float64. */
    public Row row(int b, int head, int query, DoubleUnaryOperator round) {
        int kvHead = head / (layout.heads() / layout.kvHeads());
        long position = position(b, query);
        int begin = keyBegin(b, position);
        double[] q = channels(source.get("q"), layout.queryRow(b, query, head), dim);
        double[] scores = new double[Math.max(0, keyEnd(b, position) - begin)];
        Arrays.setAll(scores, i -> {
            double[] k = channels(source.get("k"), layout.keyRow(b, begin + i, kvHead), dim);
            double product = 0;
            for (int c = 0; c < dim; c++) {
                product += q[c] * k[c];
            }
            return round.applyAsDouble(
                    score(round.applyAsDouble(product * scale), b, head, (int) position, query, begin + i));
        });
        double sink = source.has("sinks") ? source.get("sinks").get(head) : Double.NEGATIVE_INFINITY;
        double max = Arrays.stream(scores).reduce(sink, Math::max);
        double[] out = new double[valueDim];
        if (max == Double.NEGATIVE_INFINITY) {
            return new Row(out, max);
        }
        double lse =
                max + Math.log(Arrays.stream(scores).map(x -> Math.exp(x - max)).sum() + Math.exp(sink - max));
        for (int i = 0; i < scores.length; i++) {
            double weight = round.applyAsDouble(Math.exp(scores[i] - lse));
            double[] v = channels(values, layout.keyRow(b, begin + i, kvHead), valueDim);
            for (int c = 0; c < valueDim; c++) {
                out[c] += weight * v[c];
            }
        }
        return new Row(Arrays.stream(out).map(round).toArray(), lse);
    }

    private double score(double scaled, int b, int head, int position, int query, int key) {
        double x = softcap > 0 ? softcap * Math.tanh(scaled / softcap) : scaled;
        if (source.has("alibi_slopes")) {
            x -= source.get("alibi_slopes").get(head) * Math.abs(position - key);
        }
        if (source.has("bias")) {
            x += source.get("bias").broadcast(b, head, query, key);
        }
        if (source.custom() != null) {
            x = source.custom().plain().score(x, b, head, position, query, key);
        }
        return source.has("mask") && source.get("mask").broadcast(b, head, query, key) == 0
                ? Double.NEGATIVE_INFINITY
                : x;
    }

    private static double[] channels(HostArray array, long row, int count) {
        DType dtype = DType.valueOf(array.type());
        long first = row * array.shape().getLast();
        double[] channels = new double[count];
        for (int c = 0; c < count; c++) {
            channels[c] = Elements.get(array.data(), dtype, (first + c) * dtype.bytes());
        }
        return channels;
    }
}
