package io.eyewall.internal.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.eyewall.internal.Reports;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.gpu.KernelCatalogue;
import io.eyewall.internal.plan.Profile;
import io.eyewall.kernels.ptx.emit.Target;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/** Assembles every kernel for every architecture, which needs NVIDIA's {@code ptxas} but no GPU. */
class KernelAssemblyTest {
    /** The most shared memory that a block can have, in KiB, by compute capability. */
    private static final Map<Integer, Integer> SHARED_KIB =
            new TreeMap<>(Map.of(80, 163, 86, 99, 89, 99, 90, 227, 100, 227, 103, 227, 110, 227, 120, 99));

    /** This one keeps the number of work items on the stack, and reads it once an item, outside its loop over keys. */
    private static final Map<String, Integer> SPILLED_BYTES = Map.of("sm_80 d64-64-causal-MMA-PREFILL", 4);

    /** These get the same text as sm_100. Only FP8 products could differ for them. */
    private static final Set<Integer> LIKE_SM_100 = Set.of(103, 110);

    /** The common pool leaves one core to its caller, which here only waits. */
    @AutoClose("shutdownNow")
    private final ExecutorService cores =
            Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors());

    @Tag("slow")
    @TestFactory
    Stream<DynamicTest> everyKernelAssemblesWithoutSpillsOrSerialisedProducts(@TempDir Path folder) throws IOException {
        String program = System.getenv("PTXAS");
        assumeTrue(program != null, "PTXAS does not name an assembler, so no PTX was assembled");
        Reports reports = new Reports(program, "--version");
        return SHARED_KIB.keySet().stream().map(Target::new).flatMap(target -> {
            String architecture = target.hasWarpgroups() ? target.name(false) : "sm_" + target.capability();
            // Started together and awaited one by one, so that all cores assemble.
            return catalogue(target).stream()
                    .filter(entry -> !LIKE_SM_100.contains(target.capability())
                            || entry.name().contains("-fp8"))
                    .map(entry -> {
                        Path file = folder.resolve(architecture + "-" + entry.name() + ".ptx");
                        CompletableFuture<String> report = CompletableFuture.supplyAsync(
                                () -> reports.of(
                                        architecture,
                                        entry.source().get().text(),
                                        file,
                                        () -> Reports.Output.of(new ProcessBuilder(
                                                program,
                                                "-v",
                                                "-arch=" + architecture,
                                                file.toString(),
                                                "-o",
                                                file + ".cubin"))),
                                cores);
                        String name = architecture + " " + entry.name();
                        int spilled = SPILLED_BYTES.getOrDefault(name, 0);
                        return DynamicTest.dynamicTest(
                                name,
                                () -> assertThat(report.join())
                                        .as(file.getFileName().toString())
                                        .contains(" %d bytes stack frame, %d bytes spill stores, %d bytes spill loads"
                                                .formatted(Sizes.roundUp(spilled, 8), spilled, spilled))
                                        .doesNotContain("serialized", "warning", "error", "ignored"));
                    })
                    .toList()
                    .stream();
        });
    }

    @Test
    void everyKernelFitsItsArchitecturesSharedMemory() {
        SHARED_KIB.forEach((capability, kib) -> catalogue(new Target(capability))
                .forEach(entry -> assertThat(entry.source().get().sharedBytes())
                        .as("sm_%d %s", capability, entry.name())
                        .isLessThanOrEqualTo(kib << 10)));
    }

    private static List<KernelCatalogue.Entry> catalogue(Target target) {
        return KernelCatalogue.of(Profile.load(CudaProvider.profileFor(target)), target);
    }
}
