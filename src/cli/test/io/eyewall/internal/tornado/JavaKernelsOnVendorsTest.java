package io.eyewall.internal.tornado;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.eyewall.ChildJvm;
import io.eyewall.Device;
import io.eyewall.tools.cli.Main;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What TornadoVM makes of the Java kernels, with a score function, as AMD's and Intel's compilers see it. */
@Tag("slow")
class JavaKernelsOnVendorsTest {
    @TempDir
    private Path folder;

    @Test
    void amdNeedsNoScratchMemory() throws IOException {
        String libraries = System.getenv("ROCM_DEVICE_LIBS");
        assumeTrue(libraries != null, "ROCM_DEVICE_LIBS is not set");

        for (String kernel : kernels("cdna")) {
            assertThat(output(
                            "clang-19",
                            "-cl-std=CL1.2",
                            "-target",
                            "amdgcn-amd-amdhsa",
                            "-mcpu=gfx90a",
                            "--rocm-device-lib-path=" + libraries,
                            "-O3",
                            "-w",
                            "-S",
                            "-o-",
                            kernel))
                    .contains(".private_segment_fixed_size: 0");
        }
    }

    @Test
    void intelDoesNotSpill() throws IOException {
        String program = System.getenv("OCLOC");
        assumeTrue(program != null, "OCLOC is not set");

        for (String kernel : kernels("xe")) {
            assertThat(output(program, "-file", kernel, "-device", "dg2"))
                    .contains("Build succeeded")
                    .doesNotContain("spilled");
        }
    }

    /** The files of the prefill and the decode kernel. */
    private List<String> kernels(String profile) throws IOException {
        assumeTrue(
                Device.names().stream().anyMatch(name -> name.startsWith("tornado-opencl")),
                "there is no OpenCL device to compile for");
        ChildJvm run = ChildJvm.run(
                ManagementFactory.getRuntimeMXBean().getInputArguments(),
                Main.class,
                "explain",
                "--device",
                "tornado-opencl",
                "--kernels",
                "java",
                "--profile",
                profile,
                "--dump",
                folder.toString(),
                "prefill:s=128,h=1,d=128,variant=relative-bias");
        assertThat(run.status()).as(run.output()).isZero();
        List<String> files = new ArrayList<>();
        for (String text : Files.readString(folder.resolve("kernels.cl")).split("(?=__kernel)", -1)) {
            if (text.matches("(?s)__kernel void (prefill|decode).*")) {
                files.add(Files.writeString(
                                folder.resolve(files.size() + ".cl"), text.substring(0, text.lastIndexOf('}') + 1))
                        .toString());
            }
        }
        assertThat(files).hasSize(2);
        return files;
    }

    private String output(String... command) throws IOException {
        Process process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .start();
        return new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    }
}
