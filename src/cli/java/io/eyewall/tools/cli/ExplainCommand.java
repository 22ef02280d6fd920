package io.eyewall.tools.cli;

import static io.eyewall.tools.cases.Checks.require;

import io.eyewall.BackwardPlan;
import io.eyewall.Device;
import io.eyewall.Kernels;
import io.eyewall.Plan;
import io.eyewall.Result;
import io.eyewall.tools.bench.Spec;
import io.eyewall.tools.bench.Suites;
import io.eyewall.tools.cases.AtomicFiles;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.LoadedCase;
import io.eyewall.tools.cases.Safetensors;
import io.eyewall.tools.models.Model;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "explain", description = "Print the kernels, tiles and splits that a case gets, and why.")
final class ExplainCommand extends Subcommand {
    @Mixin
    private final DeviceOptions deviceOptions = new DeviceOptions();

    @Parameters(arity = "0..1", paramLabel = "CASE", description = "A case file, a SPEC as for bench, or a MODEL.")
    private @Nullable String named;

    @Option(names = "--case", paramLabel = "SPEC", description = "The same as giving the SPEC alone.")
    private @Nullable String spec;

    @Option(
            names = {"--model", "--preset"},
            paramLabel = "MODEL",
            description = "Instead, the cases that bench runs for a model. " + Models.HELP)
    private @Nullable String modelName;

    @Option(names = "--dump", paramLabel = "DIR", description = "Also write the generated PTX, OpenCL or CUDA C here.")
    private @Nullable Path dump;

    @Override
    public Integer call() throws IOException {
        List<String> given =
                Stream.of(named, spec, modelName).filter(Objects::nonNull).toList();
        require(given.size() == 1, "give either a case file, a SPEC or a model");
        String text = given.getFirst();
        Model model = modelName != null || (named != null && Models.isModel(named)) ? Models.find(text) : null;
        Path printed = Files.createTempFile("eyewall-kernels", ".txt");
        if (dump != null) { // TornadoVM reads these once, as it starts
            System.setProperty("tornado.printKernel", "true");
            System.setProperty("tornado.print.kernel.dir", printed.toString());
        }
        List<String> modules = new ArrayList<>();
        try (Arena arena = Arena.ofShared();
                Device device = deviceOptions.openReporting(modules::add)) {
            require(dump == null || !device.name().startsWith("cpu"), "the cpu engine generates no code to dump");
            if (model != null) {
                explain(device, model);
            } else {
                Case source = spec != null || (text.contains(":") && !Files.exists(Path.of(text)))
                        ? Spec.parse(text).maker().make(arena, 1)
                        : Safetensors.read(Path.of(text), arena);
                explain(device, source);
            }
            if (dump != null) {
                Files.createDirectories(dump);
                for (int i = 0; i < modules.size(); i++) {
                    write(
                            dump.resolve("kernel" + (i + 1) + (modules.get(i).contains("__kernel") ? ".cl" : ".ptx")),
                            modules.get(i));
                }
                if (device.kernels() == Kernels.JAVA) {
                    write(dump.resolve("kernels." + suffix(device)), Files.readString(printed));
                }
            }
        } finally {
            Files.delete(printed);
        }
        return 0;
    }

    private void explain(Device device, Model model) {
        for (Suites.Entry entry : Suites.preset(model, deviceOptions.find())) {
            out().println(entry.spec().text() + ", for " + entry.layers() + " of "
                    + model.layers().size() + " layers");
            try (Arena arena = Arena.ofShared()) {
                explain(device, entry.spec().maker().make(arena, 1));
            }
            out().println();
        }
    }

    private void explain(Device device, Case source) {
        try (LoadedCase loaded = new LoadedCase(device, source);
                Plan plan = loaded.plan();
                BackwardPlan backward = source.has("dout") ? loaded.planBackward() : null) {
            out().println(device + ", profile " + device.profile());
            print("forward", plan);
            if (backward != null) {
                print("backward", backward);
            }
            if (dump != null && device.kernels() == Kernels.JAVA) { // TornadoVM compiles a kernel when it first runs

                try (Result result = plan.run(loaded.q(), loaded.k(), loaded.v())) {
                    if (backward != null) {
                        backward.run(loaded.q(), loaded.k(), loaded.v(), result, loaded.dout())
                                .close();
                    }
                }
            }
        }
    }

    private static String suffix(Device device) {
        String backEnd = device.name().replaceAll("tornado-|:.*", "");
        return Map.of("cuda", "cu", "opencl", "cl").getOrDefault(backEnd, backEnd);
    }

    /** A line for each of its parts. */
    private void print(String pass, Object plan) {
        out().println(pass + ":" + System.lineSeparator()
                + plan.toString()
                        .replaceAll("(?<=work items); ", "\n")
                        .indent(2)
                        .stripTrailing());
    }

    private void write(Path file, String code) throws IOException {
        AtomicFiles.write(file, code);
        out().println("Wrote " + file);
    }
}
