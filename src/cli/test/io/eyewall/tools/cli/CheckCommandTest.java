package io.eyewall.tools.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.eyewall.Kernels;
import io.eyewall.tools.check.CheckRecord;
import io.eyewall.tools.check.KernelText;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckCommandTest {
    @Test
    void aShortStressRunCountsItsCases() {
        Invocation run = Invocation.of("check", "--device", "cpu", "--stress", 2);
        assertThat(run.out()).containsPattern("[1-9]\\d* cases, 0 wrong");
        assertThat(run.status()).isZero();
    }

    @Test
    void workersShareTheChecksAndTheResultIsRecorded(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("cuda.json");
        Invocation run = Invocation.of(
                "check", "--device", "cpu", "--jobs", 2, "--only", "isolation: a|compiles nothing", "--json", file);
        assertThat(run.out()).contains("4 passed, 0 failed, 1 skipped");
        JsonNode record = new ObjectMapper().readTree(file.toFile());
        assertThat(record.path("kernels").asText())
                .isEqualTo(KernelText.digest("cpu", Kernels.JAVA))
                .hasSize(64);
        assertThat(record.path("passed").asInt()).isEqualTo(4);
        assertThat(record.path("whole").asBoolean(true)).isFalse();
    }

    @ParameterizedTest
    @CsvSource({
        "passed,1,0,passed on a GPU",
        "kernels,'\"0\"',1,have changed",
        "whole,false,1,whole suite",
        "failed,'{\"a\":\"b\"}',1,whole suite",
        "gpu,false,1,on a GPU",
        "version,2,2,no record"
    })
    void recordsVouchOnlyForTheseKernelsWholeAndOnAGpu(
            String field, String value, int status, String message, @TempDir Path folder) throws IOException {
        ObjectMapper json = new ObjectMapper();
        for (CheckRecord.Required required : CheckRecord.REQUIRED) {
            String device = required.device();
            ObjectNode record = json.createObjectNode()
                    .put("version", 1)
                    .put("device", device + ":0")
                    .put("gpu", true)
                    .put("whole", true)
                    .put("kernels", KernelText.digest(device, required.kernels()));
            record.putObject("failed");
            json.writeValue(
                    folder.resolve(required.name() + ".json").toFile(),
                    device.equals("cuda") ? record.set(field, json.readTree(value)) : record);
        }
        Invocation run = Invocation.of("check", "--records", folder);
        assertThat(run.out() + run.err()).contains(message);
        assertThat(run.status()).isEqualTo(status);
    }
}
