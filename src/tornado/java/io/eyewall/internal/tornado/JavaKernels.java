package io.eyewall.internal.tornado;

import static java.util.Objects.requireNonNull;

import io.eyewall.internal.gpu.Visits;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntFunction;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.common.TaskPackage;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.ShortArray;

/** Has TornadoVM compile each Java kernel once for its scalars, and launches it on any buffers. */
final class JavaKernels implements AutoCloseable {
    /** Without relaxed maths, under which infinities and NaN cannot be trusted. */
    static final String OPENCL_FLAGS = "-cl-mad-enable -w";

    private final Buffers buffers;
    private final Map<List<Object>, CompiledTask> compiled = new HashMap<>();

    /** By type and place. A kernel is compiled for these, and never asks an array its size. */
    private final Map<List<Object>, Object> standIns = new HashMap<>();

    JavaKernels(Buffers buffers) {
        this.buffers = buffers;
    }

    /** Gives a task its arrays. Each is the whole buffer that an address lies in: they all have one header, so any type will do. */
    final class Binder {
        private final IdentityHashMap<Object, Long> handles = new IdentityHashMap<>();

        LongArray words(long address) {
            return standIn(LongArray.class, LongArray::new, address);
        }

        IntArray ints(long address) {
            return standIn(IntArray.class, IntArray::new, address);
        }

        FloatArray reals(long address) {
            return standIn(FloatArray.class, FloatArray::new, address);
        }

        ShortArray shorts(long address) {
            return standIn(ShortArray.class, ShortArray::new, address);
        }

        ByteArray bytes(long address) {
            return standIn(ByteArray.class, ByteArray::new, address);
        }

        HalfFloatArray halves(long address) {
            return standIn(HalfFloatArray.class, HalfFloatArray::new, address);
        }

        private <T> T standIn(Class<T> type, IntFunction<T> make, long address) {
            T array = type.cast(standIns.computeIfAbsent(List.of(type, handles.size()), _ -> make.apply(1)));
            handles.put(array, buffers.handle(address));
            return array;
        }
    }

    /** Where an address is in its array, in bytes. */
    static long byteOf(long address) {
        return Buffers.offset(address) - Buffers.HEADER;
    }

    /** With no threads it only compiles. The task's name is {@link CompiledTask#ID}, and its first parameter a context. */
    void launch(long threads, int group, Function<Binder, TaskPackage> describe) {
        WorkerGrid grid = Grids.of(threads, group);
        Binder arrays = new Binder();
        TaskPackage task = describe.apply(arrays);
        List<Object> parameters = List.of(task.getTaskParameters());
        List<Object> arguments = parameters.subList(2, parameters.size());
        List<Object> key = List.of(
                parameters.getFirst().getClass(),
                arguments.stream().filter(Number.class::isInstance).toList());
        Accelerator accelerator = buffers.queue.accelerator;
        CompiledTask kernel = compiled.computeIfAbsent(
                key,
                _ -> CompiledTask.of(
                        accelerator,
                        group,
                        OPENCL_FLAGS,
                        graph -> Accelerator.addTask(
                                graph, CompiledTask.ID, accelerator.device, () -> graph.addTask(task))));
        if (threads > 0 && !buffers.queue.visits.is(Visits.Mode.REHEARSAL)) {
            buffers.queue.launch(
                    kernel,
                    grid,
                    arguments.stream()
                            .map(each -> each instanceof Number ? each : requireNonNull(arrays.handles.get(each)))
                            .toList());
        }
    }

    int compilations() {
        return compiled.size();
    }

    @Override
    public void close() {
        compiled.values().forEach(CompiledTask::close);
    }
}
