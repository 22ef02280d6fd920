package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;

import io.eyewall.Attention;
import io.eyewall.CacheFormat;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.Rotary;
import io.eyewall.Scope;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.Tensor;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A step's tensors in another float type than its cache's. */
final class MixedTypeChecks {
    private static final int TOKENS = 37;
    private static final int SIZE = 64;

    /** F16's smallest step, as it cannot hold every small BF16. */
    private static final double LEAST = 0x1p-24;

    private MixedTypeChecks() {}

    static List<Check> all() {
        return Stream.of(CacheFormat.PLAIN, CacheFormat.FP8)
                .map(format -> new Check(
                        "cache: F32 and F16 tensors give what BF16 ones do, in the format " + format,
                        Tensors.with((device, tensors) -> agree(device, tensors, format))))
                .toList();
    }

    private static void agree(Device device, Tensors tensors, CacheFormat format) {
        float[] packed = tensors.normal(TOKENS, 8, SIZE).toFloatArray();
        float[] expected = attend(device, format, DType.BF16, packed);
        for (DType dtype : List.of(DType.F32, DType.F16)) {
            float[] got = attend(device, format, dtype, packed);
            // Keys on their way to a quantised cache are rounded to its type first, whatever their own.
            expect(
                    IntStream.range(0, got.length).allMatch(i -> Math.abs(got[i] - expected[i]) <= LEAST),
                    dtype + " tensors give another result");
        }
    }

    private static float[] attend(Device device, CacheFormat format, DType dtype, float[] packed) {
        try (Scope _ = device.scope()) {
            KvCache cache = KvCache.builder(device)
                    .format(format)
                    .heads(4, 2, SIZE)
                    .pages(8, 16)
                    .rotary(Rotary.halves(SIZE, 1e4))
                    .build();
            List<Sequence> sequences = List.of(cache.newSequence(), cache.newSequence());
            Tensor qkv = device.tensor(dtype, packed, TOKENS, 8, SIZE);
            Tensor out = device.zeros(dtype, TOKENS, 4, SIZE);
            Step step = cache.step(sequences, TOKENS - 1, 1);
            step.append(0, qkv.slice(1, 4, 6), qkv.slice(1, 6, 8));
            Attention.causal().plan(step).run(0, qkv.slice(1, 0, 4), out);
            return out.toFloatArray();
        }
    }
}
