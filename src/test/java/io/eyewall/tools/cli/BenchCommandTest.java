package io.eyewall.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchCommandTest {
    @Test
    void countsOnlyVisiblePairsAndEchoesTheSpec(@TempDir Path folder) throws IOException {
        String spec = "prefill:b=2,s=100,h=2,hkv=1,d=8,dtype=f32,window=9,0";
        Invocation run = Invocation.of("bench", "--device", "cpu", "--case", spec, "--json", folder.resolve("r.json"));
        assertThat(run.status()).isZero();
        JsonNode row = new ObjectMapper()
                .readTree(folder.resolve("r.json").toFile())
                .path("rows")
                .path(0);
        assertThat(row.path("case").asText()).isEqualTo(spec);
        assertThat(row.path("device").asText()).isEqualTo("cpu:0");
        double millis = row.path("median_ms").asDouble();
        assertThat(row.path("tflops").asDouble() * millis * 1e9)
                .isCloseTo(2.0 * 2 * 2 * (100 * 10 - 45) * 16, within(1e-3));
        assertThat(row.path("kv_gb_per_s").asDouble() * millis * 1e6).isCloseTo(2.0 * 100 * 16 * 4, within(1e-3));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            train:s=8                   | decode or mla
            mla:d=128                   | d=576 and dv=512
            prefill:s=0                 | s must be from 1
            prefill:q=1                 | 'q' is not a key
            prefill:s                   | not key=value
            prefill:h=3,hkv=2           | multiple of the 2 KV heads
            prefill:dtype=int8          | dtype must be
            prefill:b=99999,s=99999999  | too large
            prefill:s=8,kv-format=int4  | must be fp8 or fp4
            """)
    void refusesABadSpec(String spec, String complaint) {
        Invocation run = Invocation.of("bench", "--device", "cpu", "--case", spec);
        assertThat(run.status()).isEqualTo(2);
        assertThat(run.err()).contains(spec, complaint).hasLineCount(1);
    }
}
