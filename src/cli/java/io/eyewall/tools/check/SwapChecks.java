package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;

import io.eyewall.Attention;
import io.eyewall.CacheFormat;
import io.eyewall.CacheLayer;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.SavedSequence;
import io.eyewall.Scope;
import io.eyewall.Sequence;
import io.eyewall.Step;
import io.eyewall.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Sequences that go from one engine to another, through a file. */
final class SwapChecks {
    /** Each layer's KV heads, key size and value size. */
    private static final int[][] SIZES = {{2, 72, 40}, {1, 64, 64}, {1, 576, 0}};

    private SwapChecks() {}

    static List<Check> all() {
        return Stream.of(CacheFormat.values())
                .map(format -> new Check(
                        "swap: a sequence in the format " + format + " has the bits that it has on cpu", device -> {
                            try {
                                exchange(device, format);
                            } catch (IOException e) {
                                throw new UncheckedIOException(e);
                            }
                        }))
                .toList();
    }

    private static void exchange(Device device, CacheFormat format) throws IOException {
        Path file = Files.createTempFile("eyewall", ".safetensors");
        try (Scope _ = device.scope();
                Device cpu = Device.open("cpu")) {
            KvCache cache = newCache(device, format);
            Sequence own = filled(cache);
            byte[] expected = write(filled(newCache(cpu, format)), file);
            Sequence restored;
            try (SavedSequence saved = SavedSequence.read(file)) {
                IntStream.range(0, 20).forEach(_ -> cache.restore(saved)); // so that the table of centres must grow
                restored = cache.restore(saved);
            }
            expect(Arrays.equals(expected, write(own, file)), "its file is not that of cpu");
            expect(Arrays.equals(expected, write(restored, file)), "restoring and saving changes the file");
            Expectations.expectSameBits(attend(cache, own), attend(cache, restored), "after restoring");
        } finally {
            Files.delete(file);
        }
    }

    /** With no rotary, as engines' sines differ in their last bits. */
    private static KvCache newCache(Device device, CacheFormat format) {
        return KvCache.builder(device)
                .format(format)
                .layers(List.of(
                        CacheLayer.heads(4, 2, 72, 40),
                        CacheLayer.heads(4, 1, 64).window(9, 3),
                        CacheLayer.latent(4)))
                .pages(140, 8)
                .maxStepTokens(64)
                .build();
    }

    private static Sequence filled(KvCache cache) {
        Sequence sequence = cache.newSequence();
        Stream.of(30, 11).forEach(tokens -> advance(cache, sequence, tokens));
        return sequence;
    }

    private static Step advance(KvCache cache, Sequence sequence, int tokens) {
        Step step = cache.step(List.of(sequence), tokens);
        for (int layer = 0; layer < SIZES.length; layer++) {
            int[] sizes = SIZES[layer];
            Tensor k = rows(cache.device(), tokens, sizes[0], sizes[1]);
            if (sizes[2] == 0) {
                step.append(layer, k);
            } else {
                step.append(layer, k, rows(cache.device(), tokens, sizes[0], sizes[2]));
            }
        }
        return step;
    }

    private static Tensor attend(KvCache cache, Sequence sequence) {
        Tensor out = cache.device().zeros(DType.BF16, 2, 4, 40);
        Attention.causal().plan(advance(cache, sequence, 2), 0).run(0, rows(cache.device(), 2, 4, 72), out);
        return out;
    }

    /** Channel 5 has an offset. */
    private static Tensor rows(Device device, int tokens, int heads, int size) {
        SplittableRandom random = new SplittableRandom(tokens + size);
        float[] values = new float[tokens * heads * size];
        IntStream.range(0, values.length)
                .forEach(i -> values[i] = (float) random.nextGaussian(i % size == 5 ? 9 : 0, 1));
        return device.tensor(DType.BF16, values, tokens, heads, size);
    }

    private static byte[] write(Sequence sequence, Path file) throws IOException {
        try (SavedSequence saved = sequence.save()) {
            saved.write(file);
        }
        return Files.readAllBytes(file);
    }
}
