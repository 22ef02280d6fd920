package io.eyewall.internal.tornado;

import static io.eyewall.internal.Checks.requireState;

import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Tensor;
import io.eyewall.internal.cuda.Guest;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.WorkTable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;
import uk.ac.manchester.tornado.runtime.library.spi.TornadoNativeStreamSupport;

/** The cuda engine's kernels as library tasks of a user's graph, in TornadoVM's context and on its stream and buffers. */
final class CudaInGraph implements GraphKernels {
    /** A back end has one context a device, but tells of it only through some execution plan's queue. */
    private static final long NO_PLAN = -1;

    private final long context;
    private final Guest guest;
    private final Device device;
    private final List<Guest.Buffer> buffers = new ArrayList<>();

    CudaInGraph(TornadoDevice target) {
        context = ((TornadoNativeStreamSupport) target).getNativeContext(NO_PLAN);
        guest = new Guest(TornadoProvider.indexOf(target), context);
        device = guest.device();
    }

    @Override
    public Device device() {
        return device;
    }

    @Override
    public Tensor tensor(TornadoNativeArray array, DType dtype, long... shape) {
        buffers.add(guest.buffer(dtype, shape));
        return buffers.getLast().tensor();
    }

    @Override
    public void add(
            GraphWriter writer, List<TornadoNativeArray> arrays, GraphWriter.@Nullable Paging paging, Runnable run) {
        List<Guest.Buffer> bound = List.copyOf(buffers.subList(buffers.size() - arrays.size(), buffers.size()));
        buffers.clear();
        Schedule schedule = guest.rehearse(run);
        IntArray table = IntArray.fromArray(WorkTable.encode(schedule));
        writer.addTable(table, schedule, paging);
        LibraryTasks.Launch launch = invocation -> {
            TornadoNativeStreamSupport streams = (TornadoNativeStreamSupport) invocation.getDevice();
            requireState(
                    streams.getNativeContext(invocation.getExecutionPlanId()) == context,
                    "task %s runs on another device than its AttentionTasks was made for",
                    writer.id);
            guest.launch(
                    streams.getNativeStream(invocation.getExecutionPlanId()),
                    invocation.getDevicePointer(bound.size()),
                    () -> {
                        IntStream.range(0, bound.size())
                                .forEach(i -> bound.get(i).pointAt(invocation.getDevicePointer(i)));
                        run.run();
                    });
        };
        writer.graph.libraryTask(
                writer.id,
                (q, k, v, out, words) -> new LibraryTaskDescriptor()
                        .withLibrary(LibraryTasks.NAME)
                        .withFunction("attention")
                        .withParameters(new Object[] {q, k, v, out, words})
                        .withAccess(new Access[] {
                            Access.READ_ONLY, Access.READ_ONLY, Access.READ_ONLY, Access.WRITE_ONLY, Access.READ_WRITE
                        })
                        .withTuning(launch),
                arrays.get(0),
                arrays.get(1),
                arrays.get(2),
                arrays.get(3),
                table);
    }
}
