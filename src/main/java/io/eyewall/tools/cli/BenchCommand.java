package io.eyewall.tools.cli;

import static io.eyewall.internal.Checks.require;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.eyewall.Device;
import io.eyewall.OutOfDeviceMemoryException;
import io.eyewall.internal.engine.Engines;
import io.eyewall.internal.engine.Provider;
import io.eyewall.tools.bench.Measurement;
import io.eyewall.tools.bench.Spec;
import io.eyewall.tools.cases.AtomicFiles;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "bench", description = "Time attention, and print its speed and its error against float64.")
final class BenchCommand extends Subcommand {
    private static final int FORMAT_VERSION = 1;
    private static final ObjectMapper JSON = new ObjectMapper();

    @Mixin
    private final DeviceOptions deviceOptions = new DeviceOptions();

    @Option(
            names = "--case",
            paramLabel = "SPEC",
            description = "Such as prefill:b=4,s=4096,h=16,d=128,causal=true. Default: one prefill and one decode.")
    private List<String> cases = new ArrayList<>();

    @Option(names = "--json", paramLabel = "FILE", description = "Also write the results here.")
    private @Nullable Path json;

    @Option(names = "--stdin", description = "Read one SPEC a line, and answer each with one line of JSON.")
    private boolean stdin;

    @Override
    public Integer call() throws IOException {
        List<Spec> specs = cases.stream().map(BenchCommand::parse).toList();
        require(!stdin || (specs.isEmpty() && json == null), "--stdin takes the place of --case and --json");
        if (json != null) {
            Path folder = json.toAbsolutePath().getParent();
            require(
                    folder != null && Files.isDirectory(folder) && !Files.isDirectory(json),
                    "--json %s is not a file in a folder that exists",
                    json);
        }
        try (Device device = deviceOptions.open()) {
            return stdin ? answerLines(device) : report(device, specs.isEmpty() ? defaults(device) : specs);
        }
    }

    private int answerLines(Device device) throws IOException {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            out().println(row(Measurement.take(device, parse(line))));
        }
        return 0;
    }

    private int report(Device device, List<Spec> specs) throws IOException {
        ObjectNode document = JSON.createObjectNode()
                .put("version", FORMAT_VERSION)
                .put("hardware", device.hardware())
                .put("profile", device.profile())
                .put("java", Runtime.version().toString());
        ArrayNode rows = document.putArray("rows");
        int width = specs.stream().mapToInt(spec -> spec.text().length()).max().orElseThrow();
        String format = "%-" + width + "s %10s %10s %9s %8s %10s %12s%n";
        out().println(device + ", profile " + device.profile());
        out().printf(format, "case", "ms", "wall ms", "TFLOP/s", "KV GB/s", "RMS error", "quantise ms");
        int status = 0;
        for (Spec spec : specs) {
            try {
                Measurement m = Measurement.take(device, spec);
                rows.add(row(m));
                if (m.accuracy().holds()) {
                    out().printf(
                                    format,
                                    spec.text(),
                                    number("%.4f", m.medianMillis()),
                                    number("%.4f", m.wallMillis()),
                                    m.teraflops().isPresent()
                                            ? number("%.3f", m.teraflops().getAsDouble())
                                            : "-",
                                    number("%.1f", m.gigabytesPerSecond()),
                                    number("%.1e", m.accuracy().loss()),
                                    m.quantiseMillis().isPresent()
                                            ? number("%.4f", m.quantiseMillis().getAsDouble())
                                            : "-");
                } else {
                    complain(spec.text() + ": wrong result, so no time: " + m.accuracy());
                    status = Math.max(status, Main.WRONG_RESULT);
                }
            } catch (IllegalArgumentException | OutOfDeviceMemoryException e) {
                complain(spec.text() + ": " + e.getMessage());
                status = Main.BAD_INPUT;
            }
        }
        if (json != null) {
            AtomicFiles.write(
                    json,
                    List.of(MemorySegment.ofArray(
                            JSON.writerWithDefaultPrettyPrinter().writeValueAsBytes(document))));
        }
        return status;
    }

    private static ObjectNode row(Measurement m) {
        ObjectNode row = JSON.createObjectNode().put("case", m.spec()).put("device", m.device());
        if (m.accuracy().holds()) {
            row.put("median_ms", m.medianMillis())
                    .put("wall_ms", m.wallMillis())
                    .put("kv_gb_per_s", m.gigabytesPerSecond());
            m.teraflops().ifPresent(rate -> row.put("tflops", rate));
            m.quantiseMillis().ifPresent(millis -> row.put("quantise_ms", millis));
        } else {
            row.putNull("median_ms");
        }
        return row.put("max_error", m.accuracy().error())
                .put("allowed_error", m.accuracy().allowed())
                .put("relative_rms_error", m.accuracy().loss())
                .put("plan_ms", m.planMillis())
                .put("plan", m.plan());
    }

    /** Sized to take a few seconds. */
    private static List<Spec> defaults(Device device) {
        Provider.Rank rank = Engines.find(device.name()).rank();
        Stream<String> specs = rank == Provider.Rank.CPU || rank == Provider.Rank.TORNADO_CPU
                ? Stream.of(
                        "prefill:s=1024,h=8,d=64,dtype=f32,causal=true", "decode:b=4,s=2048,h=32,hkv=8,d=128,page=16")
                : Stream.of("prefill:b=4,s=4096,h=16,d=128,causal=true", "decode:b=32,s=4096,h=32,hkv=8,d=128,page=16");
        return specs.map(Spec::parse).toList();
    }

    private static Spec parse(String text) {
        try {
            return Spec.parse(text);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(text + ": " + e.getMessage(), e);
        }
    }

    private static String number(String format, double value) {
        return String.format(Locale.ROOT, format, value);
    }
}
