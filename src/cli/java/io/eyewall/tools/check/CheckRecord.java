package io.eyewall.tools.check;

import static io.eyewall.tools.cases.Checks.require;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.eyewall.Device;
import io.eyewall.Kernels;
import io.eyewall.spi.Workbench;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** A run of the suite as JSON, with the digest of the kernels that it ran. {@code docs/testing.md} lists the fields. */
public final class CheckRecord {
    /** What a release must have been checked on. */
    public static final List<Required> REQUIRED = List.of(
            new Required("cuda", Kernels.EMITTED),
            new Required("tornado-cuda", Kernels.EMITTED),
            new Required("tornado-opencl", Kernels.EMITTED),
            new Required("tornado-cuda", Kernels.JAVA),
            new Required("tornado-opencl", Kernels.JAVA));

    private static final int VERSION = 1;

    private CheckRecord() {}

    public record Required(String device, Kernels kernels) {
        /** Of its record, before {@code .json}. */
        public String name() {
            return kernels == Kernels.JAVA ? device + "-java" : device;
        }
    }

    /** {@code whole} says that the outcomes are those of the entire suite. */
    public static String json(Device device, List<Outcome> outcomes, boolean whole) throws IOException {
        Workbench.Listing listing = Workbench.load().find(device.name());
        ObjectNode record = new ObjectMapper()
                .createObjectNode()
                .put("version", VERSION)
                .put("kernels", KernelText.digest(device.name(), device.kernels()))
                .put("kind", device.kernels().toString())
                .put("device", device.name())
                .put("gpu", !listing.kind().isCpu())
                .put("hardware", listing.hardware())
                .put("driver", listing.driver())
                .put("java", Runtime.version().toString())
                .put("profile", device.profile())
                .put("whole", whole)
                .put("passed", with(Outcome.Status.OK, outcomes).count());
        Map.of("failed", Outcome.Status.FAIL, "skipped", Outcome.Status.SKIP).entrySet().stream()
                .sorted(Map.Entry.comparingByKey())
                .forEach(kind -> {
                    ObjectNode names = record.putObject(kind.getKey());
                    with(kind.getValue(), outcomes).forEach(outcome -> names.put(outcome.name(), outcome.detail()));
                });
        return record.toPrettyString() + "\n";
    }

    /** Why a record does not vouch for {@code device} with the kernels that have this digest, if it does not. */
    public static Optional<String> objection(JsonNode record, String device, String digest) {
        require(
                record.path("version").asInt() == VERSION
                        && record.path("failed").isObject(),
                "it is no record of check --json");
        if (!record.path("device").asText().startsWith(device + ":")
                || !record.path("gpu").asBoolean()) {
            return Optional.of("its record is not of that device on a GPU");
        }
        if (!record.path("whole").asBoolean() || !record.path("failed").isEmpty()) {
            return Optional.of("its record is not of a whole suite that passed");
        }
        return record.path("kernels").asText().equals(digest)
                ? Optional.empty()
                : Optional.of("its kernels have changed since they were last checked on a GPU");
    }

    public static Stream<Outcome> with(Outcome.Status status, List<Outcome> outcomes) {
        return outcomes.stream().filter(outcome -> outcome.status() == status);
    }
}
