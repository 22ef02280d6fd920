package io.eyewall.tools.launch;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/**
 * All that the flags depend on.
 *
 * @param obstacles why a back end with this native library cannot start, if it cannot
 */
record Machine(
        Path javaHome,
        Runtime.Version jdk,
        boolean hasAvx512,
        Optional<Path> sdkHome,
        BiFunction<BackEnd, Path, Optional<String>> obstacles) {

    static Machine current() throws IOException {
        return new Machine(
                Path.of(System.getProperty("java.home")),
                Runtime.version(),
                listsAvx512(Path.of("/proc/cpuinfo")),
                Optional.ofNullable(System.getenv("TORNADOVM_HOME"))
                        .filter(home -> !home.isEmpty())
                        .map(Path::of),
                Drivers::obstacle);
    }

    private static boolean listsAvx512(Path cpuInfo) throws IOException {
        if (!Files.isReadable(cpuInfo)) {
            return false;
        }
        try (Stream<String> lines = Files.lines(cpuInfo)) {
            return lines.anyMatch(line -> line.contains("avx512vl"));
        }
    }
}
