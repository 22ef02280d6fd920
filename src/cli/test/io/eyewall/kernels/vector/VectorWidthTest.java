package io.eyewall.kernels.vector;

import static org.assertj.core.api.Assertions.assertThat;

import io.eyewall.ChildJvm;
import io.eyewall.tools.cli.Main;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The cpu engine at every vector width, and without vectors. */
@Tag("slow")
class VectorWidthTest {
    private static final String[] CHECKS = {
        "check",
        "--device",
        "cpu",
        "--only",
        "F32, head size 64|keys of 7,|softcap|no key|many blocks|invariance: F32|backward: indices$"
    };

    @ParameterizedTest
    @ValueSource(ints = {16, 32, 64})
    void conformsAtEachWidth(int bytes) {
        ChildJvm run = ChildJvm.run(List.of(ChildJvm.VECTOR_API, "-XX:MaxVectorSize=" + bytes), Main.class, CHECKS);
        assertThat(run.output()).contains("13 passed, 0 failed").doesNotContain("without the Vector API");
    }

    @ParameterizedTest
    @ValueSource(ints = {32, 64})
    void conformsWithMoreKeysABlockThanTheWidestHead(int bytes, @TempDir Path folder) throws IOException {
        Path profile = Files.writeString(
                folder.resolve("long.properties"),
                "version = 1\nextends = cpu\ncpu.prefill.d576 = rows=64 keys=600 threads=1 stages=1 resident=1\n");
        String[] arguments = Stream.concat(Stream.of(CHECKS), Stream.of("--profile", profile.toString()))
                .toArray(String[]::new);
        assertThat(ChildJvm.run(List.of(ChildJvm.VECTOR_API, "-XX:MaxVectorSize=" + bytes), Main.class, arguments)
                        .output())
                .contains("13 passed, 0 failed");
    }

    @ParameterizedTest
    @ValueSource(ints = {16, 32, 64})
    void widensEveryHalfAtEachWidth(int bytes) {
        ChildJvm run = ChildJvm.run(List.of(ChildJvm.VECTOR_API, "-XX:MaxVectorSize=" + bytes), EveryHalf.class);
        assertThat(run.output()).contains("F16: 65536, BF16: 65536");
    }

    @ParameterizedTest
    @ValueSource(ints = {16, 32, 64})
    void decodesEverySmallCodeAtEachWidth(int bytes) {
        ChildJvm run = ChildJvm.run(List.of(ChildJvm.VECTOR_API, "-XX:MaxVectorSize=" + bytes), EverySmallCode.class);
        assertThat(run.output()).contains("E4M3: 8192, E2M1: 16384");
    }

    @ParameterizedTest
    @ValueSource(ints = {16, 32, 64})
    void quantisesAsPlainLoopsDoAtEachWidth(int bytes) {
        ChildJvm run = ChildJvm.run(List.of(ChildJvm.VECTOR_API, "-XX:MaxVectorSize=" + bytes), EveryRounding.class);
        assertThat(run.output()).contains("E4M3: 2000, E2M1: 2000, rotated: 2000");
    }

    @Test
    void conformsWithoutTheModuleAndWarnsOnce() {
        assertThat(ChildJvm.run(List.of(), Main.class, CHECKS).output())
                .contains("13 passed, 0 failed")
                .containsOnlyOnce("without the Vector API");
    }
}
