package io.eyewall.tools.launch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.eyewall.ChildJvm;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class JvmFlagsTest {
    private static final Runtime.Version JDK = Sdk.JDK;
    private static final List<String> PLAIN =
            List.of("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED");

    @TempDir
    private Path folder;

    private JvmFlags flags(Path sdk, Runtime.Version jdk, Map<BackEnd, String> obstacles) throws IOException {
        return JvmFlags.of(new Machine(
                folder.resolve("Bob's jdk"),
                jdk,
                false,
                Optional.of(sdk),
                (backEnd, _) -> Optional.ofNullable(obstacles.get(backEnd))));
    }

    @Test
    void withNoSdkThereAreOnlyTheCpusFlags() throws IOException {
        JvmFlags flags = JvmFlags.of(new Machine(folder, JDK, true, Optional.empty(), Drivers::obstacle));
        assertThat(flags.flags()).containsExactly(PLAIN.get(0), PLAIN.get(1), "-XX:UseAVX=3");
        assertThat(flags.notes()).singleElement().asString().contains("TORNADOVM_HOME names no");
    }

    @Test
    void namesEveryBackEndThatCanStartAndNothingElseOfTheSdks() throws IOException {
        Path sdk = MadeUpSdk.in(folder);
        JvmFlags flags = flags(sdk, JDK, Map.of());
        assertThat(flags.flags())
                .containsAll(PLAIN)
                .containsSequence("--add-exports", "a/b=tornado.drivers.opencl")
                .contains(
                        "--add-exports=a/b=tornado.runtime,tornado.drivers.common",
                        "--add-exports=a/b=tornado.drivers.cuda",
                        "--enable-native-access=tornado.drivers.cuda,tornado.drivers.opencl,tornado.drivers.ptx",
                        "-Dmade.up.settings=" + sdk + "/etc",
                        "-Djava.library.path=" + sdk + "/lib",
                        "-Dtornado.recover.bailout=False");
        assertThat(String.join("\n", flags.flags()))
                .contains("asm-9.9.jar", "tornado-drivers-common", "tornado-drivers-cuda", "tornado-drivers-opencl")
                .doesNotContain("spirv", "cublas", "examples", "jmh", ".:", "#", "${", "elsewhere", "build/machine");
        assertThat(flags.notes())
                .containsExactly("TornadoVM's spirv back end is left out, as Eyewall does not use it.");
    }

    @ParameterizedTest
    @EnumSource(names = {"OPENCL", "CUDA", "PTX"})
    void aBackEndWithNoDeviceIsLeftOutAndTheOtherKept(BackEnd idle) throws IOException {
        String other = idle == BackEnd.CUDA ? "opencl" : "cuda";
        JvmFlags flags = flags(MadeUpSdk.in(folder), JDK, Map.of(idle, "its driver has no device"));
        assertThat(String.join("\n", flags.flags()))
                .contains("tornado.drivers." + other, "tornado-drivers-" + other)
                .doesNotContain(idle.id());
        assertThat(flags.argfile())
                .contains("# TornadoVM's " + idle.id() + " back end is left out, as its driver has no device.\n");
    }

    @Test
    void withNoBackEndLeftTornadoVmIsNotStarted() throws IOException {
        Path sdk = MadeUpSdk.in(folder);
        Files.delete(MadeUpSdk.library(sdk, "cuda"));
        JvmFlags flags = flags(sdk, JDK, Map.of(BackEnd.OPENCL, "it has no device", BackEnd.PTX, "it has no device"));

        assertThat(flags.flags()).isEqualTo(PLAIN);
        assertThat(flags.argfile()).contains("there is no " + MadeUpSdk.library(sdk, "cuda"), "no back end of the SDK");
    }

    @Test
    void anSdkForAnotherJdkIsLeftOut() throws IOException {
        JvmFlags flags = flags(MadeUpSdk.in(folder), Runtime.Version.parse("26"), Map.of());
        assertThat(flags.flags()).isEqualTo(PLAIN);
        assertThat(flags.argfile())
                .contains("is for JDK 25, and this is JDK 26", "sdk install tornadovm 5.2.0-jdk25-cuda");
    }

    @Test
    void anEarlierUpdateOfTheJdkIsNamed() throws IOException {
        JvmFlags flags = flags(MadeUpSdk.in(folder), Runtime.Version.parse("25.0.1+8"), Map.of());

        assertThat(flags.flags()).isEqualTo(PLAIN);
        assertThat(flags.argfile()).contains("needs JDK 25.0.2 or a later update, and this is JDK 25.0.1");
    }

    @Test
    void anotherVersionStartsAndIsCalledUntested() throws IOException {
        Path jars = MadeUpSdk.in(folder).resolve("share/java/tornado");
        Files.move(jars.resolve("tornado-runtime-5.2.0-jdk25.jar"), jars.resolve("tornado-runtime-6.0.1-jdk25.jar"));

        assertThat(flags(folder, JDK, Map.of()).argfile())
                .contains("is TornadoVM 6.0.1, on which Eyewall was never tested", "--module-path");
    }

    @Test
    void metalStartsAndIsCalledNeverRun() throws IOException {
        Path sdk = MadeUpSdk.in(folder);
        Files.createFile(sdk.resolve("share/java/tornado/tornado-drivers-metal-5.2.0-jdk25.jar"));
        Files.createFile(MadeUpSdk.library(sdk, "objc-metal"));

        assertThat(flags(sdk, JDK, Map.of()).argfile())
                .contains("has never run on TornadoVM's metal back end", "tornado.drivers.metal");
    }

    @Test
    void aMissingNvrtcIsNamedWithItsCure() {
        assertThat(Drivers.loadingObstacle(
                        "/sdk/lib/libtornado-cuda.so: libnvrtc.so.13: cannot open shared object file"))
                .startsWith("its library does not load: libnvrtc.so.13")
                .contains("CUDA toolkit", "5.2.0-jdk25-ptx");
    }

    @Test
    void onlyOpenClAsksForSignalChaining() throws IOException {
        Files.createFile(
                Files.createDirectories(folder.resolve("Bob's jdk/lib")).resolve("libjsig.so"));
        Path sdk = MadeUpSdk.in(folder);
        assertThat(flags(sdk, JDK, Map.of()).argfile())
                .contains("LD_PRELOAD=libjsig.so LD_LIBRARY_PATH='" + folder + "/Bob'\\''s jdk/lib'");
        assertThat(flags(sdk, JDK, Map.of(BackEnd.OPENCL, "it has no device")).argfile())
                .doesNotContain("LD_PRELOAD");
    }

    @ParameterizedTest
    @ValueSource(strings = {"tornado-argfile.template", "share/java/graalJars", "share/java/tornado"})
    void aBrokenSdkIsRefusedByWhatItLacks(String part) throws IOException {
        Path sdk = MadeUpSdk.in(folder.resolve("sdk"));
        Files.move(sdk.resolve(part), folder.resolve("lost"));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> flags(sdk, JDK, Map.of()))
                .withMessage("TORNADOVM_HOME is %s, which is not a TornadoVM SDK: it has no %s", sdk, part);
    }

    @Test
    void anSdkWithNoRuntimeIsRefused() throws IOException {
        Path sdk = MadeUpSdk.in(folder);
        Files.delete(sdk.resolve("share/java/tornado/tornado-runtime-5.2.0-jdk25.jar"));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> flags(sdk, JDK, Map.of()))
                .withMessageContaining("it has no share/java/tornado/tornado-runtime-");
    }

    @Test
    void aPathThatTheModulePathCannotHoldIsRefused() throws IOException {
        Path sdk = MadeUpSdk.in(folder.resolve("a:b"));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> flags(sdk, JDK, Map.of()))
                .withMessageContaining("cannot hold a ':'");
    }

    @ParameterizedTest
    @ValueSource(strings = {"my sdk", "Bob's \"best\" #1 @$HOME", "back\\new\\", "two\nlines"})
    void javaReadsAnyPathBackFromTheArgfile(String name) throws IOException {
        Path sdk = MadeUpSdk.in(folder.resolve(name));
        JvmFlags all = flags(sdk, JDK, Map.of(BackEnd.CUDA, "of " + sdk));
        // The made-up modules could not start, so Java gets only the properties.
        List<String> properties =
                all.flags().stream().filter(flag -> flag.startsWith("-D")).toList();
        Path argfile = Files.writeString(folder.resolve("flags"), new JvmFlags(properties, all.notes()).argfile());
        assertThat(ChildJvm.run(List.of("@" + argfile), PrintProperties.class, "made.up.settings", "java.library.path"))
                .isEqualTo(new ChildJvm(0, sdk + "/etc\n" + sdk + "/lib\n"));
    }

    static final class PrintProperties {
        private PrintProperties() {}

        public static void main(String[] names) {
            Stream.of(names).map(System::getProperty).forEach(System.out::println);
        }
    }
}
