package io.eyewall.tools.cases;

import io.eyewall.tools.cases.Channels.Input;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** What a case's keys are quantised about, written straight from {@code docs/formats.md}. */
final class KeyCentres {
    private static final int SAMPLES = 24;

    private final Channels plain;
    private final IntFunction<Reference.Seen> seen;
    private final CaseLayout layout;

    /** 0 if no sequence takes another's centre. */
    private final long pageRows;

    private final Map<List<Integer>, double[]> found = new HashMap<>();

    KeyCentres(Case source, Channels plain, IntFunction<Reference.Seen> seen) {
        this.plain = plain;
        this.seen = seen;
        this.layout = new CaseLayout(source);
        boolean shares = source.has("block_table")
                && source.options().quantising() != Quantising.FP8_ATTENTION
                && !source.options().flag("batch-invariant");
        this.pageRows = shares ? source.get("k").size(1) * layout.kvHeads() : 0;
    }

    double[] of(int b, int head) {
        return found.computeIfAbsent(List.of(b, head), _ -> find(pageRows == 0 ? b : leader(b), head));
    }

    private double[] find(int b, int head) {
        Reference.Seen keys = seen.apply(b);
        int others = keys.end() - keys.begin() - 1;
        List<double[]> sample = IntStream.range(0, Math.clamp(others, 1, SAMPLES))
                .mapToObj(i -> plain.get(Input.K, b, keys.end() - 1 - i * Math.max(1, others / SAMPLES), head))
                .toList();
        return IntStream.range(0, sample.getFirst().length)
                .mapToDouble(channel -> centre(sample, channel))
                .toArray();
    }

    private static double centre(List<double[]> sample, int channel) {
        double[] values = IntStream.range(0, SAMPLES)
                .mapToDouble(i -> sample.get(i % sample.size())[channel])
                .sorted()
                .toArray();
        double median = values[SAMPLES / 2];
        if (!Arrays.stream(values).allMatch(x -> Double.isFinite(x) && Math.signum(x) * Math.signum(median) > 0)) {
            return 0;
        }
        double[] last = sample.getFirst();
        long small = Arrays.stream(last)
                .filter(x -> 32 * Math.abs(x) < Math.abs(median))
                .count();
        return sample.size() == SAMPLES || small >= 0.75 * last.length ? median : 0;
    }

    /** The first sequence that shared pages link this one to. */
    private int leader(int b) {
        Set<Long> linked = pages(b);
        int leader = b;
        for (int size = -1; size != linked.size(); ) {
            size = linked.size();
            for (int other = 0; other < layout.sequences(); other++) {
                Set<Long> own = pages(other);
                if (own.stream().anyMatch(linked::contains)) {
                    linked.addAll(own);
                    leader = Math.min(leader, other);
                }
            }
        }
        return leader;
    }

    private Set<Long> pages(int b) {
        Set<Long> pages = new HashSet<>();
        Reference.Seen keys = seen.apply(b);
        int pageSize = (int) (pageRows / layout.kvHeads());
        for (int key = keys.begin(); key < keys.end(); key += pageSize - key % pageSize) {
            pages.add(layout.keyRow(b, key, 0) / pageRows);
        }
        return pages;
    }
}
