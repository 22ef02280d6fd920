package io.eyewall.tools.launch;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Path;
import java.util.Optional;

/** Asks the driver behind a back end's native library whether it has a device. */
final class Drivers {
    private static final long CL_DEVICE_TYPE_ALL = 0xFFFFFFFFL;

    private Drivers() {}

    /** Why the back end cannot start, if it cannot. */
    static Optional<String> obstacle(BackEnd backEnd, Path library) {
        try (Arena arena = Arena.ofConfined()) {
            System.load(library.toString()); // unlike a lookup, this fails with the name of what is missing
            // A lookup also searches what the library links, so this is the very driver that TornadoVM would call.
            SymbolLookup driver = SymbolLookup.libraryLookup(library, Arena.global());
            return switch (backEnd) {
                case OPENCL -> openClObstacle(driver, arena);
                case CUDA, PTX -> cudaObstacle(driver, arena);
                case METAL -> Optional.empty(); // every Mac that loads it has a device
            };
        } catch (UnsatisfiedLinkError e) {
            return Optional.of(loadingObstacle(String.valueOf(e.getMessage())));
        } catch (Throwable e) {
            throw new IllegalStateException("could not call the " + backEnd.id() + " driver", e);
        }
    }

    static String loadingObstacle(String complaint) {
        return "its library does not load: " + complaint.replaceFirst(".*libtornado-\\S+: ", "")
                + (complaint.contains("libnvrtc")
                        ? ". That file comes with the CUDA toolkit: put it on LD_LIBRARY_PATH, or take the SDK "
                                + Sdk.sdkmanName("ptx") + ", which needs no toolkit"
                        : "");
    }

    private static Optional<String> openClObstacle(SymbolLookup driver, Arena arena) throws Throwable {
        MethodHandle listPlatforms = function(driver, "clGetPlatformIDs", JAVA_INT, ADDRESS, ADDRESS);
        MemorySegment count = arena.allocate(JAVA_INT);
        int status = (int) listPlatforms.invokeExact(0, MemorySegment.NULL, count);
        int platformCount = status == 0 ? count.get(JAVA_INT, 0) : 0;
        if (platformCount == 0) {
            return Optional.of("no OpenCL driver is installed: install your GPU's, or Debian's pocl-opencl-icd");
        }
        MemorySegment platforms = arena.allocate(ADDRESS, platformCount);
        status = (int) listPlatforms.invokeExact(platformCount, platforms, MemorySegment.NULL);
        MethodHandle listDevices = function(driver, "clGetDeviceIDs", ADDRESS, JAVA_LONG, JAVA_INT, ADDRESS, ADDRESS);
        for (int i = 0; status == 0 && i < platformCount; i++) {
            MemorySegment platform = platforms.getAtIndex(ADDRESS, i);
            if ((int) listDevices.invokeExact(platform, CL_DEVICE_TYPE_ALL, 0, MemorySegment.NULL, count) == 0
                    && count.get(JAVA_INT, 0) > 0) {
                return Optional.empty();
            }
        }
        return Optional.of("the OpenCL driver has no device");
    }

    private static Optional<String> cudaObstacle(SymbolLookup driver, Arena arena) throws Throwable {
        MemorySegment count = arena.allocate(JAVA_INT);
        int status = (int) function(driver, "cuInit", JAVA_INT).invokeExact(0);
        if (status == 0) {
            status = (int) function(driver, "cuDeviceGetCount", ADDRESS).invokeExact(count);
        }
        return status == 0 && count.get(JAVA_INT, 0) > 0
                ? Optional.empty()
                : Optional.of("the CUDA driver has no device (its status is " + status + ")");
    }

    /** Every function here returns a status, which is 0 for success. */
    private static MethodHandle function(SymbolLookup driver, String name, MemoryLayout... parameters) {
        MemorySegment address =
                driver.find(name).orElseThrow(() -> new UnsatisfiedLinkError("it links no driver with " + name));
        return Linker.nativeLinker().downcallHandle(address, FunctionDescriptor.of(JAVA_INT, parameters));
    }
}
