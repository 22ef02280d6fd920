package io.eyewall.internal.tornado;

import io.eyewall.DeviceException;
import io.eyewall.internal.cuda.Guest;
import java.lang.foreign.MemorySegment;
import java.lang.module.ResolvedModule;
import java.lang.reflect.Field;
import java.lang.reflect.InaccessibleObjectException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TornadoDeviceContext;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.common.Event;
import uk.ac.manchester.tornado.api.common.SchedulableTask;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;
import uk.ac.manchester.tornado.api.profiler.ProfilerType;
import uk.ac.manchester.tornado.api.profiler.TornadoProfiler;
import uk.ac.manchester.tornado.runtime.common.KernelStackFrame;
import uk.ac.manchester.tornado.runtime.common.TornadoInstalledCode;
import uk.ac.manchester.tornado.runtime.common.TornadoOptions;
import uk.ac.manchester.tornado.runtime.common.TornadoXPUDevice;
import uk.ac.manchester.tornado.runtime.graph.TornadoExecutionContext;
import uk.ac.manchester.tornado.runtime.library.spi.TornadoNativeStreamSupport;
import uk.ac.manchester.tornado.runtime.profiler.TimeProfiler;
import uk.ac.manchester.tornado.runtime.tasks.meta.TaskDataContext;

/**
 * Every use of what TornadoVM does not publish, for one device. A queue is named by the number of an execution plan. The back ends
 * have these methods in common, but no interface with them, and an SDK may have any of them: hence the reflection.
 */
final class Internals {
    static final String TESTED = "5.2.0";

    /** What TornadoVM gives every OpenCL kernel before its own parameters. No emitted kernel reads them. */
    private static final int FIXED_PARAMETERS = 4;

    private static final Map<List<Object>, Method> METHODS = new ConcurrentHashMap<>();

    private final TornadoXPUDevice device;
    private final TornadoDeviceContext context;
    private final boolean isPtx;

    Internals(TornadoDevice device) {
        this.device = (TornadoXPUDevice) device;
        context = device.getDeviceContext();
        isPtx = device.getTornadoVMBackend() == TornadoVMBackendType.PTX;
    }

    /** By the name of its runtime's jar, as its modules have no version. */
    static boolean isTestedVersion() {
        return ModuleLayer.boot()
                .configuration()
                .findModule("tornado.runtime")
                .map(ResolvedModule::reference)
                .flatMap(module -> module.location())
                .filter(jar -> jar.toString().contains("tornado-runtime-" + TESTED))
                .isPresent();
    }

    /** Device memory that belongs to no plan, and has no copy on the host. Returns a {@code cl_mem}, or a device pointer. */
    long allocate(long bytes) {
        return (long) call(call(context, "getBufferProvider"), "getOrAllocateBufferWithSize", bytes, Access.READ_WRITE);
    }

    void free(long handle) {
        Object provider = call(context, "getBufferProvider");
        call(provider, "markBufferReleased", handle, Access.READ_WRITE);
        call(provider, "deallocate", Access.READ_WRITE);
    }

    /** The PTX back end works in whichever context is the thread's. */
    void adoptThread() {
        if (isPtx) {
            device.enableThreadSharing();
        }
    }

    /** The {@code CUcontext} of the CUDA or PTX back end. */
    long cudaContext(long queue) {
        adoptThread();
        return device instanceof TornadoNativeStreamSupport streams
                ? streams.getNativeContext(queue)
                : Guest.currentContext();
    }

    /** The PTX back end does not tell. */
    OptionalLong cudaStream(long queue) {
        return device instanceof TornadoNativeStreamSupport streams
                ? OptionalLong.of(streams.getNativeStream(queue))
                : OptionalLong.empty();
    }

    /** From native memory, which is free again when this returns. */
    void write(long queue, long handle, long at, MemorySegment source) {
        transfer("writeBuffer", queue, handle, at, source);
    }

    void read(long queue, long handle, long at, MemorySegment target) {
        transfer("readBuffer", queue, handle, at, target);
    }

    void finish(long queue) {
        device.sync(queue);
    }

    void release(long queue) {
        context.reset(queue);
        keepOtherPlans();
    }

    /** Once any plan is closed, TornadoVM would refuse every plan that was compiled ahead. */
    void keepOtherPlans() {
        context.setResetToFalse();
    }

    boolean isCapturing(long queue) {
        return device.supportsExecutionGraphs() && (boolean) call(context, "isStreamCapturing", queue);
    }

    /** A failed execution would leave the queue capturing. */
    void abandonCapture(long queue) {
        device.destroyExecutionGraph(device.endExecutionGraphCaptureAndInstantiate(queue));
    }

    /** Waits for an OpenCL launch, of any thread's, and returns its nanoseconds. */
    long await(long queue, int launch) {
        Event event = device.resolveEvent(queue, launch);
        event.waitForEvents(queue);
        return event.getElapsedTime();
    }

    /** The code of the one task of a compiled plan, which lasts as long as that plan. */
    Code codeOf(TornadoExecutionPlan plan, ImmutableTaskGraph graph) {
        SchedulableTask task = ((TornadoExecutionContext)
                        field(field(field(graph, "taskGraph"), "taskGraphImpl"), "executionContext"))
                .getTask(0);
        TornadoInstalledCode code = device.getCodeFromCache(plan.getId(), task);
        if (code == null || !code.isValid()) {
            throw new DeviceException("TornadoVM did not compile " + task.getFullName());
        }
        return new Code(code, (TaskDataContext) task.meta());
    }

    /** Launched outside its graph, a task takes any buffers and any queue. */
    final class Code {
        private final TornadoInstalledCode code;
        private final TaskDataContext meta;
        private final ByteBuffer value = ByteBuffer.allocate(Long.BYTES).order(ByteOrder.nativeOrder());
        private @Nullable Object openClKernel;

        private Code(TornadoInstalledCode code, TaskDataContext meta) {
            this.code = code;
            this.meta = meta;
        }

        /**
         * As TornadoVM's interpreter does, on the task's grid. {@code arguments} follow its context, with a handle for each array.
         * If {@code timed}, it waits, and returns the kernel's nanoseconds.
         */
        long launch(long queue, GridScheduler grids, List<Object> arguments, boolean timed) {
            KernelStackFrame frame = device.createKernelStackFrame(queue, 1 + arguments.size(), Access.NONE);
            frame.reset();
            frame.setKernelContext(
                    new HashMap<>(Map.of(0, (int) grids.get(meta.getId()).getGlobalWork()[0], 1, 1, 2, 1)));
            frame.addCallArgument(new KernelStackFrame.KernelContextArgument(), false);
            arguments.forEach(argument -> frame.addCallArgument(argument, false));
            TornadoProfiler profiler = new TimeProfiler();
            meta.attachProfiler(profiler);
            meta.setGridScheduler(grids);
            boolean wasProfiling = TornadoOptions.TORNADO_PROFILER;
            TornadoOptions.TORNADO_PROFILER = wasProfiling || timed;
            try {
                if (timed) {
                    device.setIntraPlanConcurrency(
                            queue, false); // where the CUDA back end learns that its events must keep time
                }
                code.launchWithoutDependencies(queue, frame, null, meta, 0);
            } finally {
                TornadoOptions.TORNADO_PROFILER = wasProfiling;
            }
            return profiler.getTimer(ProfilerType.TOTAL_KERNEL_TIME);
        }

        /** An OpenCL kernel keeps it from launch to launch. */
        void setArgument(int index, long bits, int bytes) {
            call(
                    openClKernel(),
                    "setArg",
                    FIXED_PARAMETERS + index,
                    bytes == Long.BYTES
                            ? value.clear().putLong(bits)
                            : value.clear().putInt((int) bits));
        }

        /** On OpenCL, without the write that {@link #launch} first waits for. Returns what {@link #await} takes. */
        int enqueue(long queue, long threads, int group) {
            return (int) call(
                    context,
                    "enqueueNDRangeKernel",
                    queue,
                    openClKernel(),
                    1,
                    null,
                    new long[] {threads},
                    new long[] {group},
                    null);
        }

        private Object openClKernel() {
            if (openClKernel == null) {
                openClKernel = call(code, "getKernel");
                for (int index = 0; index < FIXED_PARAMETERS; index++) {
                    call(openClKernel, "setArgUnused", index);
                }
            }
            return openClKernel;
        }
    }

    private void transfer(String method, long queue, long handle, long at, MemorySegment host) {
        if (isPtx) {
            call(context, method, queue, handle + at, host.byteSize(), host.address(), 0L, null);
            finish(queue);
        } else {
            call(context, method, queue, handle, at, host.byteSize(), host.address(), 0L, null);
        }
    }

    /** Of overloads, it takes the one with no array but of events and sizes. A method that returns nothing gives its owner. */
    private static Object call(Object owner, String name, @Nullable Object... arguments) {
        Method method = METHODS.computeIfAbsent(
                List.of(owner.getClass(), name),
                _ -> Stream.of(owner.getClass().getMethods())
                        .filter(each -> each.getName().equals(name) && each.getParameterCount() == arguments.length)
                        .filter(each -> IntStream.range(0, arguments.length)
                                .allMatch(i ->
                                        !(arguments[i] instanceof Long) || each.getParameterTypes()[i] == long.class))
                        .findFirst()
                        .orElseThrow(() -> untested(new NoSuchMethodException(name))));
        try {
            return Objects.requireNonNullElse(method.invoke(owner, arguments), owner);
        } catch (InvocationTargetException e) {
            if (e.getCause() instanceof TornadoOutOfMemoryException tooLittle) {
                throw tooLittle;
            }
            throw new DeviceException("TornadoVM failed in " + name + ": " + e.getCause(), e);
        } catch (IllegalAccessException e) {
            throw untested(e);
        }
    }

    private static Object field(Object owner, String name) {
        try {
            Field field = owner.getClass().getDeclaredField(name);
            field.setAccessible(true);
            return field.get(owner);
        } catch (ReflectiveOperationException | InaccessibleObjectException e) {
            throw untested(e);
        }
    }

    private static DeviceException untested(Exception cause) {
        return new DeviceException(
                "this TornadoVM differs from " + TESTED + ", the version that Eyewall was tested on: " + cause, cause);
    }
}
