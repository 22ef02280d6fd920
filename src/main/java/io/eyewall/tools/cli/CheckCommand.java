package io.eyewall.tools.cli;

import static io.eyewall.internal.Checks.require;

import io.eyewall.Device;
import io.eyewall.tools.check.Check;
import io.eyewall.tools.check.Conformance;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "check", description = "Run the conformance suite on a device.")
final class CheckCommand extends Subcommand {
    @Mixin
    private final DeviceOptions deviceOptions = new DeviceOptions();

    @Option(names = "--only", paramLabel = "REGEX", description = "Run only the checks whose names contain a match.")
    private Pattern only = Pattern.compile("");

    @Option(names = "--soak", description = "Instead, run 100,000 decode steps and watch for compiling and leaks.")
    private boolean soak;

    @Override
    public Integer call() {
        List<Check> checks = (soak ? Stream.of(Conformance.soak()) : Conformance.checks().stream())
                .filter(check -> only.matcher(check.name()).find())
                .toList();
        require(!checks.isEmpty(), "no check's name matches '%s'", only);
        int failed = 0;
        int skipped = 0;
        try (Device device = deviceOptions.open()) {
            out().println(device + ", profile " + device.profile());
            for (Check check : checks) {
                Optional<String> obstacle = check.scope().obstacle(device);
                if (obstacle.isPresent()) {
                    out().println("skip  " + check.name() + ": " + obstacle.get());
                    skipped++;
                    continue;
                }
                long start = System.nanoTime();
                try {
                    check.body().accept(device);
                    out().printf(
                                    Locale.ROOT,
                                    "ok    %s (%.1f s)%n",
                                    check.name(),
                                    (double) (System.nanoTime() - start) / 1e9);
                } catch (AssertionError | RuntimeException e) {
                    out().println("FAIL  " + check.name() + ": " + e);
                    failed++;
                }
            }
            out().printf("%d passed, %d failed, %d skipped%n", checks.size() - failed - skipped, failed, skipped);
        }
        return failed == 0 ? 0 : Main.WRONG_RESULT;
    }
}
