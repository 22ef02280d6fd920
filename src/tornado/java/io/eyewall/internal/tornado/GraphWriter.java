package io.eyewall.internal.tornado;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Visibility;
import io.eyewall.kernels.tornado.PageTasks;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.common.TaskPackage;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** Adds the tasks of one call to a user's graph, under names that start with the call's, and notes their grids. */
public final class GraphWriter {
    private static final int GROUP = 64;

    /** One for all tasks, as a graph has room for only some 300 objects. */
    private static final KernelContext CONTEXT = new KernelContext();

    final TaskGraph graph;
    final String id;
    private final TornadoDevice device;
    private final Map<String, WorkerGrid> grids;
    private final IdentityHashMap<Object, TornadoNativeArray> standIns = new IdentityHashMap<>();

    /** What {@link PageTasks} know of a user's pages. */
    public record Paging(IntArray blockTable, IntArray lengths, int pageSize, int pages) {}

    public GraphWriter(TaskGraph graph, String id, TornadoDevice device, Map<String, WorkerGrid> grids) {
        this.device = device;
        this.graph = graph;
        this.id = id;
        this.grids = grids;
    }

    /** {@code arrays} are the new keys and values, and then the pages of each. */
    public void append(List<TornadoNativeArray> arrays, Paging paging, int tokens, int tokenWords) {
        List<LongArray> words = arrays.stream().map(this::asWords).toList();
        add(
                TaskPackage.createPackage(
                        id,
                        PageTasks::append,
                        new KernelContext(),
                        words.get(0),
                        words.get(1),
                        words.get(2),
                        words.get(3),
                        paging.blockTable,
                        paging.lengths,
                        tokens,
                        tokenWords,
                        paging.pageSize,
                        paging.pages),
                threads((long) paging.lengths.getSize() * tokens * tokenWords));
    }

    /** Uploads {@code table}, which holds {@code schedule}. With {@code paging}, each execution fits it to the pages as they are then. */
    void addTable(IntArray table, Schedule schedule, @Nullable Paging paging) {
        require(!schedule.problem().isSparse(), "attention in a task graph takes no indices");
        if (paging == null) {
            upload(table);
            return;
        }
        Problem problem = schedule.problem();
        Visibility visibility = problem.scoring().visibility();
        requireDecodable(problem.scoring().steps().mask() == null
                && visibility.offset() == null
                && problem.heads().coding() == Coding.NONE);
        int room = problem.layout().spans().getFirst().keys();
        int keys = schedule.tiling().decode().tile().keys();
        upload(table);
        add(
                TaskPackage.createPackage(
                        id + "Fit",
                        PageTasks::fit,
                        new KernelContext(),
                        table,
                        paging.blockTable,
                        paging.lengths,
                        WorkTable.pagesAt(schedule),
                        paging.pages,
                        schedule.splits(),
                        keys,
                        Sizes.gcd(paging.pageSize, keys),
                        visibility.left() == Visibility.OPEN ? room : Math.min(visibility.left(), room)),
                threads(Math.max(schedule.decode().size(), paging.blockTable.getSize())));
    }

    /**
     * A stand-in that {@link #add} swaps for the array itself. Every Tornado array has the same header, so kernels can read any as
     * words, which needs no copy and no half type on the device.
     */
    LongArray asWords(TornadoNativeArray array) {
        LongArray standIn = new LongArray(1);
        standIns.put(standIn, array);
        return standIn;
    }

    /** For arrays of the call's own, which the host fills once. */
    void upload(Object... arrays) {
        graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, arrays);
    }

    void add(TaskPackage task, WorkerGrid grid) {
        Object[] parameters = task.getTaskParameters();
        Arrays.setAll(
                parameters, i -> standIns.containsKey(parameters[i]) ? standIns.get(parameters[i]) : parameters[i]);
        parameters[1] = CONTEXT; // after the method
        String name = graph.getTaskGraphName() + "." + task.getId();
        require(grids.putIfAbsent(name, grid) == null, "there is a task %s already", name);
        Accelerator.addTask(graph, task, device);
    }

    private static WorkerGrid threads(long count) {
        WorkerGrid grid = Stage.newGrid(GROUP);
        Stage.resize(grid, count);
        return grid;
    }

    static void requireDecodable(boolean holds) {
        require(holds, "decode in a task graph takes no mask, query offset, fp8 or cache format");
    }
}
