package io.eyewall.tools.check;

import io.eyewall.CacheFormat;
import io.eyewall.CacheLayer;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.Rotary;
import java.util.List;
import java.util.stream.IntStream;

/** The cache of a {@link CacheModel}. A layer that is listed again shares the keys of its first mention. */
record CacheSettings(DType dtype, CacheFormat format, int pageSize, int rollback, List<Layer> layers) {
    static final int HEADS = 4;
    static final int KV_HEADS = 2;

    private static final double BASE = 10_000;
    private static final double[][] FP4_SCALES = {{0.01, 3}, {1, 0.07}};

    enum Turning {
        HALVES,
        INTERLEAVED,
        /** Halves, whose pairs take turns among three axes, with an amplitude. */
        SECTIONS
    }

    /** {@code id} keeps like layers apart. */
    record Layer(int id, int size, int pages, int window, int first, int rotated, Turning turning) {
        static Layer of(int size, int pages) {
            return new Layer(0, size, pages, -1, 0, 0, Turning.HALVES);
        }

        Layer window(int left, int leading) {
            return new Layer(id, size, pages, left, leading, rotated, turning);
        }

        Layer rotary(int channels, Turning how) {
            return new Layer(id, size, pages, window, first, channels, how);
        }

        Layer another() {
            return new Layer(id + 1, size, pages, window, first, rotated, turning);
        }

        double amplitude() {
            return turning == Turning.SECTIONS ? 1.2 : 1;
        }

        double angle(int pair, List<Integer> position) {
            return position.get(turning == Turning.SECTIONS ? pair % 3 : 0) / Math.pow(BASE, 2.0 * pair / rotated);
        }

        private CacheLayer toCacheLayer() {
            CacheLayer layer =
                    CacheLayer.heads(HEADS, KV_HEADS, size).pages(pages).window(window, first);
            int pairs = rotated / 2;
            return rotated == 0
                    ? layer
                    : layer.rotary(
                            switch (turning) {
                                case HALVES -> Rotary.halves(rotated, BASE);
                                case INTERLEAVED -> Rotary.interleaved(rotated, BASE);
                                case SECTIONS ->
                                    Rotary.halves(rotated, BASE)
                                            .interleavedSections((pairs + 2) / 3, (pairs + 1) / 3, pairs / 3)
                                            .amplitude(amplitude());
                            });
        }
    }

    /** Two like layers, with no rollback. */
    CacheSettings(DType dtype, CacheFormat format, int pageSize, Layer each) {
        this(dtype, format, pageSize, 0, List.of(each, each.another()));
    }

    int owner(int layer) {
        return layers.indexOf(layers.get(layer));
    }

    IntStream owners() {
        return IntStream.range(0, layers.size()).filter(layer -> owner(layer) == layer);
    }

    /** For keys, then for values. */
    double fp4Scale(int which, int layer) {
        return FP4_SCALES[which][owner(layer) % 2];
    }

    KvCache build(Device device) {
        KvCache.Builder builder = KvCache.builder(device)
                .dtype(dtype)
                .format(format)
                .layers(IntStream.range(0, layers.size())
                        .mapToObj(i -> owner(i) == i ? layers.get(i).toCacheLayer() : CacheLayer.sharing(owner(i)))
                        .toList())
                .pages(1, pageSize)
                .rollback(rollback)
                .maxStepTokens(220);
        if (format == CacheFormat.FP4) {
            builder.fp4Scales(fp4Scales(0), fp4Scales(1));
        }
        return builder.build();
    }

    private double[] fp4Scales(int which) {
        return IntStream.range(0, layers.size())
                .mapToDouble(layer -> fp4Scale(which, layer))
                .toArray();
    }
}
