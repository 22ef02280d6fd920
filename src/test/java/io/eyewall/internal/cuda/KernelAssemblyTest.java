package io.eyewall.internal.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/** Assembles every kernel for every architecture, which needs NVIDIA's {@code ptxas} but no GPU. */
class KernelAssemblyTest {
    /** The most shared memory that a block can have, in KiB, by compute capability. */
    private static final Map<Integer, Integer> SHARED_KIB =
            new TreeMap<>(Map.of(80, 163, 86, 99, 89, 99, 90, 227, 100, 227, 120, 99));

    @TestFactory
    Stream<DynamicTest> everyKernelAssemblesWithoutSpillsOrSerialisedProducts(@TempDir Path folder) {
        String ptxas = System.getenv("PTXAS");
        assumeTrue(ptxas != null, "PTXAS does not name an assembler, so no PTX was assembled");
        return SHARED_KIB.keySet().stream().map(Target::new).flatMap(target -> {
            String architecture = target.hasWarpgroups() ? target.name(false) : "sm_" + target.capability();
            // Started together and awaited one by one, so that all cores assemble.
            return KernelCatalogue.of(target).stream()
                    .map(entry -> {
                        Path file = folder.resolve(architecture + "-" + entry.name() + ".ptx");
                        CompletableFuture<String> report = CompletableFuture.supplyAsync(() ->
                                assemble(ptxas, architecture, entry.source().get(), file));
                        return DynamicTest.dynamicTest(
                                architecture + " " + entry.name(),
                                () -> assertThat(report.join())
                                        .as(file.getFileName().toString())
                                        .contains("0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")
                                        .doesNotContain("serialized", "warning", "error", "ignored"));
                    })
                    .toList()
                    .stream();
        });
    }

    @Test
    void everyKernelFitsItsArchitecturesSharedMemory() {
        SHARED_KIB.forEach((capability, kib) -> KernelCatalogue.of(new Target(capability))
                .forEach(entry -> assertThat(entry.source().get().sharedBytes())
                        .as("sm_%d %s", capability, entry.name())
                        .isLessThanOrEqualTo(kib << 10)));
    }

    private static String assemble(String ptxas, String architecture, Source source, Path file) {
        try {
            Files.writeString(file, source.text());
            Process process = new ProcessBuilder(
                            ptxas, "-v", "-arch=" + architecture, file.toString(), "-o", file + ".cubin")
                    .redirectErrorStream(true)
                    .start();
            return new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
