package io.eyewall.internal.tornado;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.eyewall.ChildJvm;
import io.eyewall.Device;
import io.eyewall.internal.engine.Engines;
import io.eyewall.internal.engine.Provider;
import io.eyewall.internal.engine.TunedProfiles;
import io.eyewall.tools.check.Check;
import io.eyewall.tools.check.Conformance;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** Decode with the device's own halves. PoCL has none, but its compiler has the same type under another name. */
@Tag("slow")
class NativeKeysTest {
    private static final String CHECKS = "sizes: F16 decode.*|pages: F16.*";

    @Test
    void conformsOnPocl() {
        List<String> devices = Engines.search("tornado").devices().stream()
                .filter(found -> found.driver().startsWith("Portable Computing Language"))
                .map(Provider.Found::name)
                .toList();
        assumeTrue(!devices.isEmpty(), "PoCL is not installed");
        List<String> flags = ManagementFactory.getRuntimeMXBean().getInputArguments();

        ChildJvm run = ChildJvm.run(
                Map.of("POCL_EXTRA_BUILD_FLAGS", "-Dhalf=_Float16"),
                flags,
                WithHalves.class.getName(),
                devices.getFirst());

        assertThat(run.output()).contains("__global half", "2 checks passed");
    }

    static final class WithHalves {
        private WithHalves() {}

        static void main(String[] arguments) {
            System.setProperty("tornado.printKernel", "true");
            List<Check> checks = Conformance.checks().stream()
                    .filter(check -> check.name().matches(CHECKS))
                    .toList();
            TornadoRuntime runtime = TornadoRuntimeProvider.getTornadoRuntime();
            Provider.Found found = IntStream.range(0, runtime.getNumBackends())
                    .mapToObj(runtime::getBackend)
                    .flatMap(TornadoProvider::devicesOf)
                    .map(target -> TornadoProvider.describe(
                            target,
                            (plain, profile) ->
                                    new JavaEngine(new Accelerator(plain.name, plain.device, true), profile, true)))
                    .filter(described -> described.name().equals(arguments[0]))
                    .findFirst()
                    .orElseThrow();
            try (Device device = Device.of(found, TunedProfiles.forDevice(found))) {
                checks.forEach(check -> check.body().accept(device));
            }
            IO.println(checks.size() + " checks passed");
        }
    }
}
