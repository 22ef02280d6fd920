package io.eyewall.tools.launch;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The files of an installed TornadoVM SDK. */
record Sdk(Path home, List<Path> jars, List<String> templateLines) {
    /** The one that Eyewall was tested on, and the JDK that it then needs, or a later update of that. */
    static final String TESTED = "5.2.0";

    static final Runtime.Version JDK = Runtime.Version.parse("25.0.2");

    /** The SDK's {@code tornado-argfile} is made from this, and in a released SDK holds its build machine's paths. */
    private static final String TEMPLATE = "tornado-argfile.template";

    private static final String JARS = "share/java/tornado";
    private static final String GRAAL_JARS = "share/java/graalJars";
    private static final Pattern RUNTIME_JAR = Pattern.compile("tornado-runtime-.*\\.jar");
    private static final Pattern JDK_SUFFIX = Pattern.compile("-jdk(\\d{1,3})\\b");
    private static final Pattern DRIVER_JAR = Pattern.compile("tornado-drivers-(?!common)([a-z]+)-");

    /** @throws IllegalArgumentException if the folder is no usable SDK */
    static Sdk at(Path folder) throws IOException {
        Path home = folder.toAbsolutePath();
        if (home.toString().contains(File.pathSeparator)) {
            throw new IllegalArgumentException("TORNADOVM_HOME is " + home + ", and Java's module path cannot hold a '"
                    + File.pathSeparator + "': move the SDK, or link to it");
        }
        for (String part : List.of(TEMPLATE, JARS, GRAAL_JARS)) {
            if (!Files.exists(home.resolve(part))) {
                throw lacks(home, part);
            }
        }
        try (Stream<Path> files = Files.list(home.resolve(JARS))) {
            List<Path> jars =
                    files.filter(file -> nameOf(file).endsWith(".jar")).sorted().toList();
            if (jars.stream().noneMatch(Sdk::isRuntime)) {
                throw lacks(home, JARS + "/tornado-runtime-*.jar");
            }
            return new Sdk(home, jars, Files.readAllLines(home.resolve(TEMPLATE)));
        }
    }

    /** The JDK that it is built for, if the name of its runtime says. It starts on no other. */
    Optional<Integer> jdk() {
        return jars.stream()
                .filter(Sdk::isRuntime)
                .map(jar -> JDK_SUFFIX.matcher(nameOf(jar)))
                .filter(Matcher::find)
                .map(suffix -> Integer.valueOf(suffix.group(1)))
                .findFirst();
    }

    /** By the name of its runtime. */
    String version() {
        return nameOf(jars.stream().filter(Sdk::isRuntime).findFirst().orElseThrow())
                .replaceAll("^tornado-runtime-|(-jdk.*)?\\.jar$", "");
    }

    /** Of the tested SDK with this back end. SDKMAN's default is built for JDK 21. */
    static String sdkmanName(String backEnd) {
        return TESTED + "-jdk" + JDK.feature() + "-" + backEnd;
    }

    /** The names of its back ends, those that Eyewall does not use among them. */
    List<String> backEnds() {
        return jars.stream().flatMap(jar -> backEndOf(jar).stream()).toList();
    }

    static Optional<String> backEndOf(Path jar) {
        Matcher name = DRIVER_JAR.matcher(nameOf(jar));
        return name.lookingAt() ? Optional.of(name.group(1)) : Optional.empty();
    }

    Path graalJars() {
        return home.resolve(GRAAL_JARS);
    }

    Path libraries() {
        return home.resolve("lib");
    }

    Path library(BackEnd backEnd) {
        return libraries()
                .resolve(System.mapLibraryName(
                        backEnd == BackEnd.METAL ? "tornado-objc-metal" : "tornado-" + backEnd.id()));
    }

    static String nameOf(Path file) {
        return String.valueOf(file.getFileName());
    }

    private static boolean isRuntime(Path jar) {
        return RUNTIME_JAR.matcher(nameOf(jar)).matches();
    }

    private static IllegalArgumentException lacks(Path home, String part) {
        return new IllegalArgumentException(
                "TORNADOVM_HOME is " + home + ", which is not a TornadoVM SDK: it has no " + part);
    }
}
