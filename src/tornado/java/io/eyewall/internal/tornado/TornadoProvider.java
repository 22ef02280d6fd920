package io.eyewall.internal.tornado;

import io.eyewall.DeviceException;
import io.eyewall.internal.engine.Architectures;
import io.eyewall.internal.engine.Provider;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** The devices of TornadoVM's CUDA and OpenCL back ends. */
public final class TornadoProvider implements Provider {
    @Override
    public List<Found> devices() {
        if (Boolean.parseBoolean(System.getProperty("tornado.recover.bailout", "true"))) {
            throw new DeviceException(
                    "start Java with -Dtornado.recover.bailout=False: "
                            + "otherwise TornadoVM runs a kernel that it cannot compile as plain Java, which gives wrong results");
        }
        List<Found> found = new ArrayList<>();
        try {
            TornadoRuntime runtime = TornadoRuntimeProvider.getTornadoRuntime();
            for (int i = 0; i < runtime.getNumBackends(); i++) {
                found.addAll(devicesOf(runtime.getBackend(i)));
            }
        } catch (RuntimeException | LinkageError e) {
            Throwable cause = Objects.requireNonNullElse(e.getCause(), e);
            throw new DeviceException(
                    "TornadoVM did not start (" + cause.getMessage() + "): install an OpenCL or CUDA driver", e);
        }
        if (found.isEmpty()) {
            throw new DeviceException(
                    "TornadoVM found no device: install an OpenCL driver, such as Debian's pocl-opencl-icd");
        }
        return found;
    }

    private static List<Found> devicesOf(TornadoBackend backend) {
        boolean cuda = backend.getBackendType() == TornadoVMBackendType.CUDA;
        if (!cuda && backend.getBackendType() != TornadoVMBackendType.OPENCL) {
            return List.of();
        }
        List<Found> found = new ArrayList<>();
        Predicate<TornadoDevice> isCpu = device -> device.getDeviceType() == TornadoDeviceType.CPU;
        for (TornadoDevice device : IntStream.range(0, backend.getNumDevices())
                .mapToObj(backend::getDevice)
                .sorted(Comparator.comparing(isCpu::test))
                .toList()) {
            String name = (cuda ? "tornado-cuda:" : "tornado-opencl:") + found.size();
            found.add(new Found(
                    name,
                    device.getPhysicalDevice().getDeviceName().strip(),
                    cuda ? Rank.TORNADO_CUDA : isCpu.test(device) ? Rank.TORNADO_CPU : Rank.TORNADO_GPU,
                    isCpu.test(device)
                            ? "opencl-cpu"
                            : Architectures.profileOf(
                                    device.getPhysicalDevice().getDeviceName(),
                                    Accelerator.largestGroup(device),
                                    device.getDeviceLocalMemorySize()),
                    profile -> new TornadoEngine(new Accelerator(name, device), profile)));
        }
        return found;
    }
}
