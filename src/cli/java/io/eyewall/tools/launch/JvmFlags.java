package io.eyewall.tools.launch;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The flags for a JVM that runs Eyewall.
 *
 * @param notes what was left out and why, and what flags cannot do
 */
public record JvmFlags(List<String> flags, List<String> notes) {
    /**
     * For this JDK, and the SDK at {@code TORNADOVM_HOME}. It loads the drivers.
     *
     * @throws IllegalArgumentException if that is no usable SDK
     */
    public static JvmFlags forThisMachine() throws IOException {
        return of(Machine.current());
    }

    static JvmFlags of(Machine machine) throws IOException {
        List<String> flags =
                new ArrayList<>(List.of("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED"));
        if (machine.hasAvx512()) {
            flags.add("-XX:UseAVX=3"); // HotSpot keeps to AVX2 on early Skylake Xeons, at as little as half the speed
        }
        List<String> notes = new ArrayList<>();
        if (machine.sdkHome().isEmpty()) {
            notes.add("The tornado engine is left out, as TORNADOVM_HOME names no TornadoVM SDK.");
        } else {
            Sdk sdk = Sdk.at(machine.sdkHome().get());
            BackEndChoice choice = BackEndChoice.of(sdk, machine);
            notes.addAll(choice.notes());
            if (!choice.started().isEmpty()) {
                flags.addAll(TornadoFlags.of(sdk, choice.started()));
            }
            if (choice.started().contains(BackEnd.OPENCL)) {
                signalChaining(machine.javaHome()).ifPresent(notes::add);
            }
        }
        return new JvmFlags(List.copyOf(flags), List.copyOf(notes));
    }

    /** For {@code java @FILE}, with the notes as comments. */
    public String argfile() {
        return Stream.concat(
                        notes.stream().flatMap(String::lines).map("# "::concat),
                        flags.stream().map(JvmFlags::quoted))
                .collect(joining("\n", "", "\n"));
    }

    /** By name and search path, as {@code LD_PRELOAD} cannot hold a space. Only Linux's JDKs have this file. */
    private static Optional<String> signalChaining(Path javaHome) {
        Path libraries = javaHome.resolve("lib");
        return Files.exists(libraries.resolve("libjsig.so"))
                ? Optional.of(
                        "OpenCL drivers replace the JVM's signal handlers, which no flag prevents. Start Java with "
                                + "LD_PRELOAD=libjsig.so LD_LIBRARY_PATH='"
                                + libraries.toString().replace("'", "'\\''")
                                + "'\"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"")
                : Optional.empty();
    }

    private static String quoted(String flag) {
        String escaped = flag.replace("\\", "\\\\")
                .replace("\"", "\\\"")
                .replace("\n", "\\n")
                .replace("\r", "\\r");
        return '"' + escaped + '"';
    }
}
