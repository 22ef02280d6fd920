package io.eyewall;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Against queries that transformers turned, in {@code scripts/rotary_fixture.py}. */
class RotaryTest {
    private static final int SIZE = 48;
    private static final Rotary PLAIN = Rotary.halves(SIZE, 1e4);

    /** transformers has its angles in F32. */
    private static final float TOLERANCE = 2e-3f;

    static Stream<Arguments> families() {
        return Stream.of(
                arguments("plain", PLAIN),
                arguments("linear", PLAIN.linear(4)),
                arguments("llama3", PLAIN.llama3(8, 1, 4, 512)),
                arguments("yarn", PLAIN.yarn(32, 512)),
                arguments("yarn, amplitude", PLAIN.yarn(32, 512).amplitude(0.9)),
                arguments("gpt-oss", PLAIN.yarn(32, 512, 16, 1, false)),
                arguments("longrope, long", longRope(pair -> 1 + pair, 512)),
                arguments("longrope, short", longRope(pair -> 1 + pair / 100.0, 8192)),
                arguments("partial", Rotary.halves(12, 1e4)),
                arguments("partial, interleaved", Rotary.interleaved(24, 1e4)),
                arguments("sections", PLAIN.sections(6, 10, 8)),
                arguments("interleaved sections", PLAIN.interleavedSections(11, 7, 6)));
    }

    private static Rotary longRope(IntToDoubleFunction factor, int originalLength) {
        return Rotary.halves(36, 1e4)
                .longRope(IntStream.range(0, 18).mapToDouble(factor).toArray(), originalLength, 16384);
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("families")
    void turnsAsTransformersDoes(String name, Rotary rotary) throws IOException {
        ObjectMapper json = new ObjectMapper();
        JsonNode fixture = json.readTree(new File("src/cli/test-resources/rotary.json"));
        int[][] positions = json.treeToValue(fixture.get("positions"), int[][].class);
        int tokens = positions[0].length;
        float[] channels = new float[tokens * SIZE];
        IntStream.range(0, channels.length).forEach(i -> channels[i] = 1 + (float) (i % SIZE) / (SIZE - 1));
        try (Device cpu = Device.open("cpu")) {
            KvCache cache = KvCache.builder(cpu)
                    .dtype(DType.F32)
                    .heads(1, 1, SIZE)
                    .pages(1, 16)
                    .rotary(rotary)
                    .build();
            Tensor q = cpu.tensor(DType.F32, channels, tokens, 1, SIZE);
            cache.step(List.of(cache.newSequence()), tokens)
                    .positions(Arrays.copyOf(positions, name.endsWith("sections") ? 3 : 1))
                    .rotate(q);
            assertThat(q.toFloatArray())
                    .containsExactly(
                            json.treeToValue(fixture.get("queries").get(name), float[].class), within(TOLERANCE));
        }
    }

    @Test
    void badSettingsAreNamed() {
        assertThatThrownBy(() -> PLAIN.linear(0)).hasMessageContaining("factor must be positive");
        assertThatThrownBy(() -> PLAIN.llama3(8, 4, 1, 512)).hasMessageContaining("below the high one");
        assertThatThrownBy(() -> PLAIN.linear(2).yarn(4, 512)).hasMessageContaining("not rescaled yet");
        assertThatThrownBy(() -> PLAIN.longRope(new double[3], 8, 16)).hasMessageContaining("for 24 pairs");
        assertThatThrownBy(() -> PLAIN.sections(8, 8, 9)).hasMessageContaining("add up to the 24 pairs");
    }
}
