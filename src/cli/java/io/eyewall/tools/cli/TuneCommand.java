package io.eyewall.tools.cli;

import static io.eyewall.tools.cases.Checks.require;
import static java.util.Objects.requireNonNull;

import io.eyewall.Device;
import io.eyewall.Kernels;
import io.eyewall.spi.Workbench;
import io.eyewall.spi.Workbench.Listing;
import io.eyewall.tools.cases.AtomicFiles;
import io.eyewall.tools.tune.Tuner;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "tune", description = "Search for faster tile sizes on a device, and save them for later runs.")
final class TuneCommand extends Subcommand {

    @Option(
            names = "--device",
            paramLabel = "NAME",
            description = "As for the other commands. Default: the fastest present.")
    private @Nullable String name;

    @Option(names = "--kernels", paramLabel = "emitted|java", description = "As for the other commands.")
    private @Nullable Kernels kernels;

    @Option(names = "--seconds", paramLabel = "N", description = "Start no new trial after this long. Default: 120.")
    private int seconds = 120;

    @Option(names = "--head-size", paramLabel = "64|128|256", description = "The head size to tune for. Default: 128.")
    private int headSize = 128;

    @Option(
            names = "--output",
            paramLabel = "FILE",
            description = "A .properties file to write instead, for --profile.")
    private @Nullable Path output;

    @Option(names = "--verbose", description = "Print every trial in place of the progress bar.")
    private boolean verbose;

    @Override
    public Integer call() throws IOException {
        require(seconds > 0, "--seconds must be positive, not %d", seconds);
        require(Set.of(64, 128, 256).contains(headSize), "--head-size must be 64, 128 or 256, not %d", headSize);
        Listing device =
                name == null ? Workbench.load().fastest() : Workbench.load().find(name);
        Path target = (output == null ? device.tunedProfile() : output).toAbsolutePath();
        require(
                target.toString().endsWith(".properties") && !Files.isDirectory(target),
                "--output %s must be a .properties file",
                target);
        Files.createDirectories(requireNonNull(target.getParent()));
        List<String> earlier = earlierLines(target);
        String profile = search(device);
        Set<String> replaced = profile.lines().map(TuneCommand::keyOf).collect(Collectors.toSet());
        Stream<String> kept = earlier.stream().filter(line -> !replaced.contains(keyOf(line)));
        AtomicFiles.write(target, Stream.concat(profile.lines(), kept).collect(Collectors.joining("\n", "", "\n")));
        out().print(profile);
        out().println("Saved " + target);
        return 0;
    }

    /** A broken profile is refused, not replaced. */
    private static List<String> earlierLines(Path target) throws IOException {
        if (!Files.exists(target)) {
            return List.of();
        }
        Device.open("cpu", target.toString()).close();
        return new String(Files.readAllBytes(target), StandardCharsets.UTF_8)
                .replace("\uFEFF", "")
                .lines()
                .toList();
    }

    private static String keyOf(String line) {
        return line.strip().split("[\\s=:]", 2)[0];
    }

    private Kernels kindOn(Listing device) {
        try (Device opened = kernels == null ? Device.open(device.name()) : Device.open(device.name(), kernels)) {
            return opened.kernels();
        }
    }

    private String search(Listing device) throws IOException {
        Path scratch = Files.createTempFile("eyewall-tune", ".properties");
        try (ProgressBar bar = progressBar("tuning " + device.name(), seconds, !verbose)) {
            Tuner tuner = new Tuner(
                    device, kindOn(device), headSize, scratch, verbose ? line -> Main.complain(err(), line) : _ -> {});
            long start = System.nanoTime();
            for (long spent = 0;
                    !tuner.isDone() && (spent < seconds || !tuner.hasTriedEach());
                    bar.stepTo(Math.min(spent, seconds))) {
                tuner.step();
                spent = Duration.ofNanos(System.nanoTime() - start).toSeconds();
            }
            bar.stepTo(seconds);
            return tuner.profile();
        } finally {
            Files.delete(scratch);
        }
    }
}
