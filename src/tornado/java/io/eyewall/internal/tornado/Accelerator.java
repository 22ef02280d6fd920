package io.eyewall.internal.tornado;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DeviceException;
import io.eyewall.OutOfDeviceMemoryException;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.ptx.emit.Source;
import java.nio.BufferOverflowException;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** One opened TornadoVM device: its limits, and its compiler. */
final class Accelerator {
    /** TornadoVM keeps its compiler and buffer pools in unguarded global state. */
    static final Object LOCK = new Object();

    /** The most that TornadoVM's CUDA back end can declare. */
    private static final long LOCAL_BYTES = 48 << 10;

    /** Where an allocation fails, OpenCL gives no handle, and the PTX back end the driver's status. */
    private static final long LEAST_HANDLE = 4096;

    final String name;
    final TornadoDevice device;

    /** Whether kernels may read a {@code HalfFloatArray}. */
    final boolean hasHalves;

    final Internals internals;

    Accelerator(String name, TornadoDevice device, boolean hasHalves) {
        this.name = name;
        this.device = device;
        this.hasHalves = hasHalves;
        internals = new Internals(device);
    }

    /** NVIDIA's OpenCL has halves without saying so. The CUDA back end would need the toolkit's headers for them. */
    static boolean hasHalves(TornadoDevice device) {
        return device.getTornadoVMBackend() == TornadoVMBackendType.OPENCL
                && (device.getPlatformName().startsWith("NVIDIA")
                        || device.getPhysicalDevice().getDeviceInfo().contains("cl_khr_fp16"));
    }

    static long largestGroup(TornadoDevice device) {
        // The PTX back end gives its largest grid for the size of a work group.
        return device.getTornadoVMBackend() == TornadoVMBackendType.PTX
                ? device.getPhysicalDevice().getMaxThreadsPerBlock()
                : device.getPhysicalDevice().getDeviceMaxWorkGroupSize()[0];
    }

    boolean isCuda() {
        return device.getTornadoVMBackend() == TornadoVMBackendType.CUDA;
    }

    /**
     * TornadoVM starts to compile a task as it is added, for the default device unless a property names another, and only the
     * CUDA back end knows the MMA intrinsics.
     */
    static void addTask(TaskGraph graph, String id, TornadoDevice device, Runnable adding) {
        TornadoBackend backend = TornadoRuntimeProvider.getTornadoRuntime().getBackend(device.getBackendIndex());
        String property = graph.getTaskGraphName() + "." + id + ".device";
        synchronized (LOCK) {
            System.setProperty(
                    property,
                    device.getBackendIndex() + ":" + backend.getAllDevices().indexOf(device));
            try {
                adding.run();
            } catch (BufferOverflowException e) {
                throw new IllegalStateException(
                        "graph " + graph.getTaskGraphName() + " has no room for task " + id
                                + ", as TornadoVM holds about 100 in one: spread the layers over several new graphs",
                        e);
            } finally {
                System.clearProperty(property);
            }
        }
    }

    /** Under the lock, with TornadoVM's failures as Eyewall's. */
    <T> T call(Supplier<T> action) {
        synchronized (LOCK) {
            try {
                internals.adoptThread();
                return action.get();
            } catch (TornadoBailoutRuntimeException | TornadoRuntimeException e) {
                // Its messages hold colours and a stack trace.
                String cause = String.valueOf(e.getMessage()).replaceAll("(?s)\\e\\[\\d+m|\\s*Stacktrace:.*", "");
                throw new DeviceException(
                        "TornadoVM failed on " + name + ": "
                                + cause.lines().limit(3).collect(Collectors.joining(" ")),
                        e);
            }
        }
    }

    void run(Runnable action) {
        call(() -> {
            action.run();
            return this;
        });
    }

    void free(long handle) {
        run(() -> internals.free(handle));
    }

    /** Returns its handle. */
    long allocate(long size, int padding) {
        long limit = device.getMaxAllocMemory() - 1024;
        if (size > limit) {
            throw new OutOfDeviceMemoryException(name, size, "one buffer here holds at most " + (limit >> 20) + " MiB");
        }
        try {
            long handle = call(() -> internals.allocate(size + padding));
            if (handle >= -1 && handle < LEAST_HANDLE) {
                free(handle); // which TornadoVM has counted all the same
                throw new OutOfDeviceMemoryException(name, size, "the driver has less left");
            }
            return handle;
        } catch (TornadoOutOfMemoryException e) {
            throw new OutOfDeviceMemoryException(name, size, "TornadoVM has less left: see -Dtornado.device.memory");
        }
    }

    void close(TornadoExecutionPlan plan) {
        synchronized (LOCK) {
            try {
                plan.close();
                internals.keepOtherPlans();
            } catch (TornadoExecutionPlanException e) {
                throw new DeviceException("TornadoVM could not free a plan: " + e.getMessage(), e);
            }
        }
    }

    boolean isCpu() {
        return device.getDeviceType() == TornadoDeviceType.CPU;
    }

    boolean has(String extension) {
        return device.getPhysicalDevice().getDeviceInfo().contains(extension);
    }

    int processors() {
        return device.getPhysicalDevice().getDeviceMaxComputeUnits();
    }

    /** TornadoVM would only print a failed launch, and replace an oversized work group with a warning. */
    boolean fits(Profile profile, Tile tile, int localBytes) {
        return tile.threads() <= largestGroup(device)
                && localBytes
                        <= Math.min(Math.min(LOCAL_BYTES, profile.localBytes()), device.getDeviceLocalMemorySize());
    }

    void requireRoomFor(Source source) {
        require(
                source.threads() <= largestGroup(device) && source.sharedBytes() <= device.getDeviceLocalMemorySize(),
                "the profile's tile needs %d threads and %d bytes of local memory, which %s does not have: choose another profile",
                source.threads(),
                source.sharedBytes(),
                name);
    }

    /** Whether nobody has seen this back end or this version of TornadoVM give right results. */
    boolean isUntested() {
        return device.getTornadoVMBackend() == TornadoVMBackendType.METAL || !Internals.isTestedVersion();
    }
}
