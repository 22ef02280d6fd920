package io.eyewall.internal.tornado;

import io.eyewall.DType;
import io.eyewall.kernels.tornado.ConvertTasks;
import io.eyewall.kernels.tornado.SmallFloats;
import java.util.Map;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** The graph that converts a plan's K, as plain elements, into its V. */
record ConvertStage(DType from, DType to, FloatArray reals, WorkerGrid grid) implements Stage {
    static final int ELEMENTS = 1 << 18;

    static ConvertStage of(DType from, DType to) {
        ConvertStage stage = new ConvertStage(from, to, new FloatArray(SmallFloats.TABLES), Stage.newGrid(64));
        SmallFloats.fillTables(stage.reals, Formats.of(from.isFloat() ? from : to));
        Stage.resize(stage.grid, ELEMENTS / ConvertTasks.PER_THREAD);
        return stage;
    }

    @Override
    public void build(TaskGraph graph, LongArray k, LongArray v) {
        graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, reals);
        if (from.isFloat()) {
            graph.task(
                    "convert",
                    ConvertTasks::narrow,
                    new KernelContext(),
                    k,
                    v,
                    reals,
                    Formats.of(from),
                    Formats.of(to));
        } else {
            graph.task(
                    "convert", ConvertTasks::widen, new KernelContext(), k, v, reals, Formats.of(to), Formats.of(from));
        }
    }

    @Override
    public Map<String, WorkerGrid> grids() {
        return Map.of("convert", grid);
    }

    @Override
    public long bytes() {
        return reals.getNumBytesOfSegment();
    }
}
