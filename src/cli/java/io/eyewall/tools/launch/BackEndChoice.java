package io.eyewall.tools.launch;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The back ends of an SDK that can start, and a sentence for each that cannot or is untested. */
record BackEndChoice(List<BackEnd> started, List<String> notes) {
    static BackEndChoice of(Sdk sdk, Machine machine) {
        String install = "'sdk install tornadovm "
                + Sdk.sdkmanName(sdk.backEnds().stream().findFirst().orElse("opencl")) + "'";
        int feature = machine.jdk().feature();
        int jdk = sdk.jdk().orElse(feature);
        if (jdk != feature) {
            return none("the SDK at %s is for JDK %s, and this is JDK %s: use JDK %s, with %s"
                    .formatted(sdk.home(), jdk, feature, Sdk.JDK.feature(), install));
        }
        if (feature == Sdk.JDK.feature() && machine.jdk().update() < Sdk.JDK.update()) {
            return none(
                    "TornadoVM needs JDK %s or a later update, and this is JDK %s".formatted(Sdk.JDK, machine.jdk()));
        }
        List<BackEnd> started = new ArrayList<>();
        List<String> notes = new ArrayList<>();
        if (!sdk.version().equals(Sdk.TESTED)) {
            notes.add("The SDK at %s is TornadoVM %s, on which Eyewall was never tested. The tested one comes with %s."
                    .formatted(sdk.home(), sdk.version(), install));
        }
        for (String id : sdk.backEnds()) {
            Optional<BackEnd> known = Stream.of(BackEnd.values())
                    .filter(each -> each.id().equals(id))
                    .findFirst();
            Optional<String> obstacle =
                    known.isEmpty() ? Optional.of("Eyewall does not use it") : obstacle(known.get(), sdk, machine);
            obstacle.ifPresentOrElse(
                    why -> notes.add("TornadoVM's " + id + " back end is left out, as " + why + "."),
                    () -> started.add(known.orElseThrow()));
        }
        if (started.isEmpty()) {
            notes.add("The tornado engine is left out, as no back end of the SDK at " + sdk.home() + " can start.");
        }
        if (started.contains(BackEnd.METAL)) {
            notes.add(
                    "Eyewall has never run on TornadoVM's metal back end, so it checks its kernels there before their first use.");
        }
        return new BackEndChoice(started, notes);
    }

    private static BackEndChoice none(String why) {
        return new BackEndChoice(List.of(), List.of("The tornado engine is left out, as " + why + "."));
    }

    private static Optional<String> obstacle(BackEnd backEnd, Sdk sdk, Machine machine) {
        Path library = sdk.library(backEnd);
        return Files.exists(library)
                ? machine.obstacles().apply(backEnd, library)
                : Optional.of("there is no " + library);
    }
}
