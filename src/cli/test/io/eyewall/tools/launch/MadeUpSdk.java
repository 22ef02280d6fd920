package io.eyewall.tools.launch;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A folder laid out as an SDK with four back ends. Its jars are empty, and its libraries are not libraries. */
final class MadeUpSdk {
    private static final List<String> JARS = List.of(
            "asm-9.9",
            "jmh-core-1.29",
            "tornado-api-%s",
            "tornado-runtime-%s",
            "tornado-cublas-%s",
            "tornado-examples-%s",
            "tornado-drivers-common-%s",
            "tornado-drivers-cuda-%s",
            "tornado-drivers-opencl-%s",
            "tornado-drivers-ptx-%s",
            "tornado-drivers-spirv-%s");

    private static final String TEMPLATE = """
            # a comment
            -Dmade.up.settings=${TORNADOVM_HOME}/etc
            -Djava.library.path=${TORNADOVM_HOME}/elsewhere

            --module-path .:${TORNADOVM_HOME}/share/java/tornado
            --add-modules ALL-SYSTEM,tornado.drivers.ptx,tornado.cublas
            --enable-native-access=tornado.drivers.ptx
            --add-exports=a/b=tornado.runtime,tornado.drivers.common
            --add-exports a/b=tornado.drivers.opencl
            --add-exports=a/b=tornado.drivers.cuda
            --add-exports=a/b=tornado.drivers.ptx
            --add-exports=a/b=tornado.drivers.spirv
            """;

    private MadeUpSdk() {}

    static Path in(Path home) throws IOException {
        Path jars = Files.createDirectories(home.resolve("share/java/tornado"));
        Files.createDirectories(home.resolve("share/java/graalJars"));
        Files.createDirectories(home.resolve("lib"));
        for (String jar : JARS) {
            Files.createFile(jars.resolve(jar.replace("%s", "5.2.0-jdk25") + ".jar"));
        }
        for (String backEnd : List.of("opencl", "cuda", "ptx")) {
            Files.writeString(library(home, backEnd), "not a library");
        }
        Files.writeString(home.resolve("tornado-argfile.template"), TEMPLATE);
        Files.writeString(home.resolve("tornado-argfile"), "--module-path /the/build/machine");
        return home;
    }

    static Path library(Path home, String backEnd) {
        return home.resolve("lib").resolve(System.mapLibraryName("tornado-" + backEnd));
    }
}
