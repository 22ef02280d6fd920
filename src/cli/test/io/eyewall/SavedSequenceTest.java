package io.eyewall;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The files of saved sequences. The conformance suite checks that every engine saves and restores the same bits. */
class SavedSequenceTest {
    /** Version 1 files of {@link #filled}, never to be written again. */
    private static final Path STORED = Path.of("src/cli/test-resources/released");

    private static final int SIZE = 64;
    private static final int TOKENS = 14;
    private static final int WINDOW = 5;

    @AutoClose
    private final Device cpu = Device.open("cpu");

    @TempDir
    private Path folder;

    /** The last was read and written again by Hugging Face's library, which orders the tensors its own way. */
    @ParameterizedTest
    @CsvSource({"PLAIN, plain, 0.001", "FP8, fp8, 0.1", "FP4, fp4, 0.4", "PLAIN, rewritten, 0.001"})
    void aStoredFileGivesTheAttentionOfItsTokens(CacheFormat format, String name, float tolerance) throws IOException {
        KvCache plain = builder(CacheFormat.PLAIN).build();
        KvCache cache = builder(format).build();

        try (SavedSequence saved = SavedSequence.read(stored(name))) {
            assertThat(saved.length()).isEqualTo(TOKENS);
            assertThat(attend(cache, cache.restore(saved)))
                    .containsExactly(attend(plain, filled(plain)), within(tolerance));
        }
    }

    @Test
    void aFileCutAnywhereIsRefusedAsTruncated() throws IOException {
        byte[] whole = Files.readAllBytes(stored("fp4"));
        Path file = folder.resolve("cut.safetensors");
        for (int length : IntStream.iterate(whole.length - 1, at -> at >= 0, at -> at - (at < 40 ? 1 : 29))
                .toArray()) {
            Files.write(file, Arrays.copyOf(whole, length));

            assertThatThrownBy(() -> SavedSequence.read(file))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContainingAll(file.toString(), "truncated");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "version":"1"    | "version":"2"    | its version is 2
            eyewall-sequence | eyewall-sequenze | not a sequence that Eyewall saved
            "tokens":"14"    | "tokens":"-1"    | count of tokens is -1
            "tokens":"14"    | "tokens":"15"    | is BF16 [6, 1, 64] in 768 bytes, not BF16 [7, 1, 64]
            layers.1.values  | layers.1.valuez  | has no tensor layers.1.values
            "dtype":"BF16"   | "dtype": "F16"   | the saved layers.0.keys is
            """)
    void aDamagedFileIsRefusedAndChangesNothing(String text, String damaged, String complaint) throws IOException {
        Path file = Files.writeString(
                folder.resolve("damaged.safetensors"),
                Files.readString(stored("plain"), ISO_8859_1).replace(text, damaged),
                ISO_8859_1);

        expectRefusal(builder(CacheFormat.PLAIN).build(), file, IllegalArgumentException.class, complaint);
    }

    @Test
    void aCacheOfAnotherShapeRefusesItAndChangesNothing() {
        CacheLayer whole = CacheLayer.heads(2, 1, SIZE);
        Stream.<UnaryOperator<KvCache.Builder>>of(
                        builder -> builder.dtype(DType.F16),
                        builder -> builder.format(CacheFormat.FP8),
                        builder -> builder.pages(16, 2),
                        builder -> builder.layers(List.of(whole.window(WINDOW), whole)),
                        builder -> builder.layers(List.of(windowed().window(WINDOW + 1), whole)),
                        builder -> builder.layers(List.of(windowed(), CacheLayer.heads(2, 2, SIZE))),
                        builder -> builder.layers(List.of(windowed(), whole, whole)),
                        builder -> builder.layers(List.of(windowed())))
                .forEach(change -> expectRefusal(
                        change.apply(builder(CacheFormat.PLAIN)).build(),
                        stored("plain"),
                        IllegalArgumentException.class,
                        "a cache of another shape"));
    }

    @Test
    void aFullCacheRefusesItAndChangesNothing() {
        expectRefusal(
                builder(CacheFormat.PLAIN).pages(4, 4).build(),
                stored("plain"),
                OutOfPagesException.class,
                "3 are free");
    }

    @Test
    void anotherKindOfFileIsNamedAsSuch() throws IOException {
        Path text = Files.writeString(folder.resolve("notes.txt"), "These are not keys.");

        assertThatThrownBy(() -> SavedSequence.read(text)).hasMessageContaining("not a safetensors file");
        assertThatThrownBy(() -> SavedSequence.read(folder)).hasMessageContaining("it is a folder");
        assertThatThrownBy(() -> SavedSequence.read(STORED.resolve("case.safetensors")))
                .hasMessageContaining("not a sequence that Eyewall saved");
    }

    @Test
    void aWriteThatFailsLeavesNothingBehind() throws IOException {
        Path occupied = Files.createDirectories(folder.resolve("taken/inside")).getParent();

        try (SavedSequence saved = filled(builder(CacheFormat.PLAIN).build()).save()) {
            assertThatThrownBy(() -> saved.write(occupied)).isInstanceOf(IOException.class);
        }
        assertThat(folder.toFile().list()).containsExactly("taken");
    }

    /** A refusal must not even end the step that is under way. */
    private static void expectRefusal(KvCache cache, Path file, Class<? extends Exception> type, String complaint) {
        Step step = cache.step(List.of(cache.newSequence()));
        int free = cache.freePages();

        assertThatThrownBy(() -> {
                    try (SavedSequence saved = SavedSequence.read(file)) {
                        cache.restore(saved);
                    }
                })
                .isInstanceOf(type)
                .hasMessageContaining(complaint);
        assertThat(cache.freePages()).isEqualTo(free);
        assertThat(step.padTo(2).rows()).isEqualTo(2);
    }

    private static Path stored(String name) {
        return STORED.resolve("sequence-" + name + ".safetensors");
    }

    private static CacheLayer windowed() {
        return CacheLayer.heads(2, 1, SIZE).window(WINDOW).rotary(Rotary.halves(SIZE / 2, 1e4));
    }

    private KvCache.Builder builder(CacheFormat format) {
        return KvCache.builder(cpu)
                .format(format)
                .layers(List.of(windowed(), CacheLayer.heads(2, 1, SIZE)))
                .pages(8, 4);
    }

    private Sequence filled(KvCache cache) {
        Sequence sequence = cache.newSequence();
        Random random = new Random(1);
        append(cache.step(List.of(sequence), TOKENS - 1), random);
        append(cache.step(List.of(sequence)), random);
        return sequence;
    }

    /** One more token's, in both layers. */
    private float[] attend(KvCache cache, Sequence sequence) {
        Random random = new Random(2);
        Step step = cache.step(List.of(sequence));
        append(step, random);
        Tensor out = cpu.zeros(DType.BF16, 2, 2, SIZE);
        Attention.causal().window(WINDOW, 0).plan(step, 0).run(0, normal(random, 1, 2, 0), out.slice(0, 0, 1));
        Attention.causal().plan(step, 1).run(1, normal(random, 1, 2, 0), out.slice(0, 1, 2));
        return out.toFloatArray();
    }

    private void append(Step step, Random random) {
        for (int layer = 0; layer < 2; layer++) {
            step.append(layer, normal(random, step.tokens(), 1, 64), normal(random, step.tokens(), 1, 0));
        }
    }

    /** The last channel has the offset, so that the file's centres count. */
    private Tensor normal(Random random, int tokens, int heads, float offset) {
        float[] values = new float[tokens * heads * SIZE];
        for (int i = 0; i < values.length; i++) {
            values[i] = (float) random.nextGaussian() + (i % SIZE == SIZE - 1 ? offset : 0);
        }
        return cpu.tensor(DType.BF16, values, tokens, heads, SIZE);
    }
}
