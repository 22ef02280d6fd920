package io.eyewall.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.dataformat.csv.CsvMapper;
import com.fasterxml.jackson.dataformat.csv.CsvSchema;
import io.eyewall.Device;
import io.eyewall.internal.engine.Engines;
import io.eyewall.spi.Workbench;
import io.eyewall.tools.bench.Baseline;
import io.eyewall.tools.bench.Spec;
import io.eyewall.tools.bench.Suites;
import io.eyewall.tools.models.Model;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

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
            train:s=8                   | decode, mla or step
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

    @Test
    void csvHoldsTheMachineAndTheCeiling(@TempDir Path folder) throws IOException {
        Invocation.of(
                "bench", "--device", "cpu", "--case", "mla:s=70,sq=2,h=3,topk=8", "--csv", folder.resolve("r.csv"));
        Map<String, String> row = new CsvMapper()
                .readerForMapOf(String.class)
                .with(CsvSchema.emptySchema().withHeader())
                .readValue(folder.resolve("r.csv").toFile());
        assertThat(row)
                .containsEntry("case", "mla:s=70,sq=2,h=3,topk=8")
                .containsEntry("java", Runtime.version().toString());
        assertThat(Double.parseDouble(row.get("flops"))).isEqualTo(2.0 * 3 * 2 * 8 * (576 + 512));
        assertThat(Double.parseDouble(row.get("share_of_ceiling"))).isPositive();
    }

    @Test
    void gemmaHasFiveWindowedLayersToEachGlobalOne() {
        assertThat(Suites.preset(Model.preset("gemma3"), Workbench.load().find("cpu")))
                .extracting(entry -> entry.layers() + (entry.spec().text().endsWith("left=1023") ? " windowed" : ""))
                .containsExactly("10", "52 windowed", "10", "52 windowed");
    }

    @Test
    void itTimesEachKindOfAConfigsLayers(@TempDir Path folder) throws IOException {
        Files.writeString(folder.resolve("config.json"), """
{"n_head": 2, "num_key_value_heads": 1, "head_dim": 16, "v_head_dim": 8, "attention_chunk_size": 128,
 "layer_types": ["chunked_attention", "linear_attention", "chunked_attention", "full_attention"]}
""");
        Path results = folder.resolve("r.json");
        Invocation run = Invocation.of("bench", "--device", "cpu", "--model", folder, "--json", results);
        assertThat(run.status()).as(run.err()).isZero();
        assertThat(new ObjectMapper().readTree(results.toFile()).path("rows"))
                .extracting(row -> row.path("layers") + " " + row.path("case").asText())
                .containsExactly(
                        "1 prefill:s=512,h=2,hkv=1,d=16,dv=8,causal=true",
                        "2 prefill:b=4,s=128,h=2,hkv=1,d=16,dv=8,causal=true",
                        "1 decode:b=2,s=2048,h=2,hkv=1,d=16,dv=8,page=16",
                        "2 decode:b=2,s=128,h=2,hkv=1,d=16,dv=8,page=16");
    }

    @Test
    void sparseLatentsAreTimedWithTheirTopK(@TempDir Path folder) throws IOException {
        Path config = Files.writeString(folder.resolve("config.json"), """
{"n_layer": 2, "n_head": 2, "kv_lora_rank": 512, "qk_rope_head_dim": 64, "index_topk": 32}
""");
        Invocation run = Invocation.of("bench", "--device", "cpu", "--preset", config);
        assertThat(run.status()).as(run.err()).isZero();
        assertThat(run.out())
                .containsSubsequence(
                        "mla:s=512,sq=512,h=2,topk=32",
                        "mla:b=2,s=2048,h=2,page=64,topk=32",
                        "the prompt",
                        "a decode step");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            0.00123 | 0.0456 | 1234.56  | ms GFLOP/s KV MB/s x 1235 1.23 45.6
            612.34  | 2999.9 | 0.017149 | ms TFLOP/s KV GB/s x 0.0171 612 3000
            1       | 9.996  | 0.5      | ms TFLOP/s KV GB/s x 0.500 1.00 10.0
            """)
    void theTableSuitsItsUnitsAndDigitsToTheFigures(double tflops, double gigabytes, double millis, String expected) {
        StringWriter out = new StringWriter();
        try (Device device = Device.open("cpu")) {
            BenchTable.print(
                    new PrintWriter(out),
                    device,
                    List.of(new ObjectMapper()
                            .createObjectNode()
                            .put("case", "x")
                            .put("tflops", tflops)
                            .put("kv_gb_per_s", gigabytes)
                            .put("median_ms", millis)));
        }
        assertThat(out.toString().replaceAll("\\s+", " ")).contains("case " + expected + " ");
    }

    @Test
    void theUnfusedBaselineRunsRightOnEveryTornadoDevice() {
        Engines.Search search = Engines.search("tornado");
        assumeTrue(!search.devices().isEmpty(), search.whyMissing());
        assertThat(search.devices())
                .map(found -> Workbench.load().find(found.name()))
                .allSatisfy(device -> {
                    assertThat(Baseline.on(device)
                                    .millis(
                                            device,
                                            Spec.parse("prefill:b=2,s=40,sq=9,h=4,hkv=2,d=16,page=8,causal=true")))
                            .isPresent();
                    assertThat(Baseline.on(device).millis(device, Spec.parse("prefill:s=40,softcap=1")))
                            .isEmpty();
                });
    }

    @ParameterizedTest
    @ValueSource(strings = {"", ",sinks=true,changing=true"})
    void aWholeDecodeStepIsJudgedAndCountsEveryLayer(String more, @TempDir Path folder) throws IOException {
        Path file = folder.resolve("step.json");

        Invocation run = Invocation.of(
                "bench", "--device", "cpu", "--case", "step:b=2,s=40,h=4,hkv=2,d=16,layers=3" + more, "--json", file);

        assertThat(run.status()).as(run.err()).isZero();
        JsonNode row = new ObjectMapper().readTree(file.toFile()).at("/rows/0");
        assertThat(row.path("flops").asDouble()).isEqualTo(3 * 2 * 40 * 4 * 4 * 16);
        assertThat(row.path("median_ms").asDouble())
                .isPositive()
                .isEqualTo(row.path("wall_ms").asDouble());
        assertThat(row.path("kernels").asText()).isEqualTo("java");
        assertThat(row.path("launches_ms").asDouble()).isPositive();
        assertThat(row.has("unfused_ms")).isEqualTo(more.isEmpty());
    }
}
