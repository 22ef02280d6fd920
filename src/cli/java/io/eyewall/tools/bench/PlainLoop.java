package io.eyewall.tools.bench;

import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.DeviceException;
import io.eyewall.Result;
import io.eyewall.spi.Workbench.Listing;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.HostArray;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalDouble;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The {@link Baseline} of a decode step on the host: a parallel loop over heads, on float arrays, without rotary or appends. */
public final class PlainLoop implements Baseline {
    private static final long MAX_KEY_FLOATS = 1 << 26;

    /** Keys and values are {@code [batch, keys, kvHeads, dim]}. */
    private static final class Layer {
        final Case source;
        final float[] q;
        final float[] k;
        final float[] v;
        final float[] out;
        final float[] lse;

        Layer(Case source, int rows) {
            this.source = source;
            q = source.get("q").floats("q");
            k = source.get("k").floats("k");
            v = source.get("v").floats("v");
            out = new float[q.length];
            lse = new float[rows];
        }

        void attend(int row) {
            int heads = (int) source.get("q").size(1);
            int keys = (int) source.get("k").size(1);
            int kvHeads = (int) source.get("k").size(2);
            int dim = q.length / lse.length;
            int first = (row / heads * keys * kvHeads + row % heads / (heads / kvHeads)) * dim;
            float[] scores = new float[keys];
            float highest = Float.NEGATIVE_INFINITY;
            for (int key = 0, at = first; key < keys; key++, at += kvHeads * dim) {
                float product = 0;
                for (int c = 0; c < dim; c++) {
                    product += q[row * dim + c] * k[at + c];
                }
                scores[key] = product / (float) Math.sqrt(dim);
                highest = Math.max(highest, scores[key]);
            }
            float total = 0;
            for (int key = 0; key < keys; key++) {
                scores[key] = (float) Math.exp(scores[key] - highest);
                total += scores[key];
            }
            Arrays.fill(out, row * dim, (row + 1) * dim, 0);
            for (int key = 0, at = first; key < keys; key++, at += kvHeads * dim) {
                float weight = scores[key] / total;
                for (int c = 0; c < dim; c++) {
                    out[row * dim + c] += weight * v[at + c];
                }
            }
            lse[row % heads * (lse.length / heads) + row / heads] = highest + (float) Math.log(total);
        }
    }

    @Override
    public OptionalDouble millis(Listing device, Spec spec) {
        if (spec.step().filter(size -> !size.changing()).isEmpty()) {
            return OptionalDouble.empty();
        }
        try (Arena arena = Arena.ofShared()) {
            Case source = spec.maker().make(arena, 1);
            int count = spec.step().orElseThrow().layers();
            if (source.has("sinks") || source.get("k").elements() * count > MAX_KEY_FLOATS) {
                return OptionalDouble.empty();
            }
            int rows = (int) (source.get("q").size(0) * source.get("q").size(1));
            List<Layer> layers =
                    Stream.generate(() -> new Layer(source, rows)).limit(count).toList();
            Runnable step = () ->
                    layers.forEach(layer -> IntStream.range(0, rows).parallel().forEach(layer::attend));
            try (Device cpu = Device.open(device.name())) {
                double millis = Stopwatch.time(cpu, step).wallMillis();
                judge(cpu, layers.getLast());
                return OptionalDouble.of(millis);
            }
        }
    }

    private static void judge(Device cpu, Layer layer) {
        HostArray q = layer.source.get("q");
        Accuracy accuracy = Accuracy.of(
                layer.source,
                new Result(
                        cpu.copyOf(DType.F32, MemorySegment.ofArray(layer.out), q.sizes()),
                        cpu.copyOf(DType.F32, MemorySegment.ofArray(layer.lse), q.size(1), q.size(0))));
        if (!accuracy.holds()) {
            throw new DeviceException("the plain loop is wrong: " + accuracy);
        }
    }
}
