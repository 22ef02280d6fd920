package io.eyewall.internal.cuda;

import static io.eyewall.internal.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.eyewall.DeviceException;
import io.eyewall.internal.gpu.Compiled;
import io.eyewall.internal.gpu.GpuEngine;
import io.eyewall.internal.gpu.Visits;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Has the driver compile kernels, and launches them. */
final class Modules implements AutoCloseable {
    private static final int MAX_DYNAMIC_SHARED = 8;
    private static final int PREFERRED_SHARED_PERCENT = 9;
    private static final int ERROR_LOG = 5;
    private static final int ERROR_LOG_SIZE = 6;

    // Offsets in a CUlaunchConfig, and in the one CUlaunchAttribute after it.
    private static final int GRID = 0;
    private static final int BLOCK = 12;
    private static final int SHARED_BYTES = 24;
    private static final int STREAM = 32;
    private static final int ATTRIBUTES = 40;
    private static final int ATTRIBUTE_COUNT = 48;
    private static final int ATTRIBUTE = 56;
    private static final int ATTRIBUTE_VALUE = 64;
    private static final int CONFIGURATION_BYTES = 128;
    private static final int PROGRAMMATIC_STREAM_SERIALIZATION = 6;

    private final Context context;
    private final List<Long> loaded = new ArrayList<>();
    private final MemorySegment arguments;
    private final MemorySegment pointerToArguments;

    private final MemorySegment configuration;

    private record Function(Modules modules, long module, long handle, int threads, int sharedBytes)
            implements Compiled {
        @Override
        public void launch(int blocks, boolean early) {
            modules.launch(this, blocks, early);
        }

        @Override
        public void unload() {
            modules.unload(module);
        }
    }

    Modules(Context context) {
        this.context = context;
        this.arguments = context.arena.allocate(GpuEngine.ARGUMENT_BYTES, 64);
        this.pointerToArguments = context.arena.allocateFrom(JAVA_LONG, arguments.address());
        this.configuration = context.arena.allocate(CONFIGURATION_BYTES, Long.BYTES);
        MemorySegment.copy(new int[] {1, 1, 1, 1, 1, 1}, 0, configuration, JAVA_INT, GRID, 6);

        configuration.set(JAVA_LONG, ATTRIBUTES, configuration.address() + ATTRIBUTE);
        configuration.set(JAVA_INT, ATTRIBUTE, PROGRAMMATIC_STREAM_SERIALIZATION);
        configuration.set(JAVA_INT, ATTRIBUTE_VALUE, 1);
    }

    /** What the next launch is given. The driver copies it, so it is free again as soon as that returns. */
    MemorySegment arguments() {
        return arguments;
    }

    private void launch(Function kernel, int blocks, boolean early) {
        if (context.visits.is(Visits.Mode.REHEARSAL)) {
            return;
        }
        configuration.set(JAVA_LONG, STREAM, context.stream());
        configuration.set(JAVA_INT, GRID, blocks);
        configuration.set(JAVA_INT, BLOCK, kernel.threads);
        configuration.set(JAVA_INT, SHARED_BYTES, kernel.sharedBytes);
        configuration.set(
                JAVA_INT,
                ATTRIBUTE_COUNT,
                early && context.gpu.target().hasDependentLaunch() && !context.isCapturing()
                        ? 1
                        : 0); // older drivers cannot record it

        context.call(Driver.LAUNCH, configuration.address(), kernel.handle, pointerToArguments.address(), 0);
    }

    Compiled compile(Source source) {
        require(
                source.sharedBytes() <= context.gpu.sharedBytes(),
                "the profile's tile needs %d bytes of shared memory, and %s has %d: choose another profile",
                source.sharedBytes(),
                context.gpu.name(),
                context.gpu.sharedBytes());
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment result = arena.allocate(JAVA_LONG);
            MemorySegment log = arena.allocate(4096);
            int status = context.status(
                    Driver.LOAD_MODULE,
                    result.address(),
                    arena.allocateFrom(source.text()).address(),
                    2,
                    arena.allocateFrom(JAVA_INT, ERROR_LOG, ERROR_LOG_SIZE).address(),
                    arena.allocateFrom(JAVA_LONG, log.address(), log.byteSize() - 1)
                            .address());
            context.check(Driver.LOAD_MODULE, status, log.getString(0));
            long module = result.get(JAVA_LONG, 0);
            try {
                long function = context.get(
                        Driver.FUNCTION, module, arena.allocateFrom(Ptx.ENTRY).address());
                context.call(Driver.SET_FUNCTION_ATTRIBUTE, function, MAX_DYNAMIC_SHARED, source.sharedBytes());
                if (source.hasCompany()) { // a processor cannot turn its L1 into shared memory while it has work
                    context.call(Driver.SET_FUNCTION_ATTRIBUTE, function, PREFERRED_SHARED_PERCENT, 100);
                }
                loaded.add(module);
                return new Function(this, module, function, source.threads(), source.sharedBytes());
            } catch (DeviceException e) {
                context.call(Driver.UNLOAD_MODULE, module);
                throw e;
            }
        }
    }

    private void unload(long module) {
        context.synchronize();
        loaded.remove(Long.valueOf(module));
        context.call(Driver.UNLOAD_MODULE, module);
    }

    @Override
    public void close() {
        loaded.forEach(module -> context.call(Driver.UNLOAD_MODULE, module));
    }
}
