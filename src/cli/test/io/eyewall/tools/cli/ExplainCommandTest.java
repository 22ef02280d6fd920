package io.eyewall.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.eyewall.ChildJvm;
import io.eyewall.spi.Workbench;
import io.eyewall.spi.Workbench.Kind;
import io.eyewall.spi.Workbench.Listing;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ExplainCommandTest {
    @Test
    void itNamesTheKernelItsTileAndTheReasonForItsSplits() {
        assertThat(Invocation.of("explain", "--device", "cpu", "decode:s=4096,h=4,hkv=1,splits=4")
                        .out())
                .contains("vector decode kernel (8 rows x 64 keys", "\n  up to 4 splits: as asked");
        assertThat(Invocation.of("explain", "--device", "cpu", "--case", "backward:s=64,h=1")
                        .out())
                .contains("backward kernel for the keys", "in an order that varies")
                .doesNotContain("for the queries");
        assertThat(Invocation.of("explain", "--device", "cpu", "backward:s=64,h=1,deterministic=true")
                        .out())
                .contains("backward kernel for the queries", "backward kernel for the keys", "deterministic");
    }

    @Test
    void itExplainsEachKindOfAModelsLayers(@TempDir Path folder) throws IOException {
        Path config = Files.writeString(folder.resolve("config.json"), """
{"n_layer": 3, "n_head": 2, "head_dim": 16, "sliding_window": 64, "sliding_window_pattern": 3}
""");
        String out =
                Invocation.of("explain", "--device", "cpu", "--model", folder).out();
        assertThat(out)
                .containsSubsequence(
                        "prefill:s=512,h=2,hkv=2,d=16,causal=true, for 1 of 3 layers",
                        "forward:",
                        "decode:b=2,s=2048,h=2,hkv=2,d=16,page=16,left=63, for 2 of 3 layers",
                        "decode kernel");
        assertThat(Invocation.of("explain", "--device", "cpu", config).out()).isEqualTo(out);
        assertThat(Invocation.of("explain", "--device", "cpu", folder).out()).isEqualTo(out);
    }

    @Test
    void itDumpsTheGeneratedCode(@TempDir Path folder) throws IOException {
        List<Listing> devices = Workbench.load().devices().stream()
                .filter(device -> device.kind() != Kind.CPU)
                .toList();
        assumeTrue(!devices.isEmpty(), "only the cpu engine is here, and it generates no code");
        ChildJvm run = ChildJvm.run(
                ManagementFactory.getRuntimeMXBean().getInputArguments(),
                Main.class,
                "explain",
                "--device",
                devices.getFirst().name(),
                "--dump",
                folder.toString(),
                "decode:s=64,h=1,d=64");
        assertThat(run.status()).as(run.output()).isZero();
        try (Stream<Path> files = Files.list(folder)) {
            assertThat(files.findFirst().orElseThrow()).content().containsPattern("\\.entry eyewall|void .*eyewall");
        }
    }

    @Test
    void itDumpsAnAbsentCardsKernelsOnAnyMachine(@TempDir Path folder) {
        Invocation run = Invocation.of("explain", "--profile", "cdna", "--dump", folder, "prefill:s=256,h=1,d=128");

        assertThat(run.out()).contains("profile cdna, on mfma");
        assertThat(folder.resolve("kernel1.cl")).content().contains("__builtin_amdgcn_mfma_f32_16x16x16bf16_1k");
    }
}
