package io.eyewall.tools.bench.tornado;

import io.eyewall.DeviceException;
import io.eyewall.spi.Workbench.Listing;
import io.eyewall.tools.bench.Baseline;
import io.eyewall.tools.bench.Spec;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseLayout;
import io.eyewall.tools.cases.HostArray;
import io.eyewall.tools.cases.Reference;
import java.lang.foreign.Arena;
import java.util.Locale;
import java.util.OptionalDouble;
import java.util.Set;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.WorkerGrid2D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DDouble;
import uk.ac.manchester.tornado.matrix.MatrixMath;

/**
 * The {@link Baseline}, on tornado-matrices. It is in F64, as {@code dgemm} is that library's only parallel matrix product. The
 * graph runs once for each KV head of each sequence, with the group's query heads as more rows.
 */
public final class Unfused implements Baseline {
    private static final long MAX_SCORES = 1 << 24;
    private static final int GROUP = 64;

    @Override
    public OptionalDouble millis(Listing found, Spec spec) {
        try (Arena arena = Arena.ofShared()) {
            Case source = spec.maker().make(arena, 1);
            CaseLayout layout = new CaseLayout(source);
            int rows = layout.queries(0) * (layout.heads() / layout.kvHeads());
            boolean plain = Set.of("q", "k", "v", "block_table", "seqlens_k")
                            .containsAll(source.tensors().keySet())
                    && Set.of("causal").containsAll(source.options().values().keySet())
                    && source.custom() == null
                    && IntStream.range(0, layout.sequences()).allMatch(b -> layout.keys(b) == layout.keys(0))
                    && layout.queries(0) <= layout.keys(0);
            return plain && (long) rows * layout.keys(0) <= MAX_SCORES
                    ? OptionalDouble.of(time(deviceOf(found), source, layout, rows))
                    : OptionalDouble.empty();
        } catch (TornadoExecutionPlanException | RuntimeException e) {
            throw new DeviceException(String.valueOf(e.getMessage()), e);
        }
    }

    /** Row {@code r} is query {@code r % queries}, and sees the keys up to {@code reach} past that. */
    public static void softmax(Matrix2DDouble scores, int queries, int reach) {
        for (@Parallel int row = 0; row < scores.getNumRows(); row++) {
            int visible = TornadoMath.min(scores.getNumColumns(), row % queries + reach + 1);
            double max = scores.get(row, 0);
            for (int key = 1; key < visible; key++) {
                max = TornadoMath.max(max, scores.get(row, key));
            }
            double sum = 0;
            for (int key = 0; key < scores.getNumColumns(); key++) {
                double weight = key < visible ? TornadoMath.exp(scores.get(row, key) - max) : 0;
                scores.set(row, key, weight);
                sum += weight;
            }
            for (int key = 0; key < visible; key++) {
                scores.set(row, key, scores.get(row, key) / sum);
            }
        }
    }

    private static double time(TornadoDevice device, Case source, CaseLayout layout, int rows)
            throws TornadoExecutionPlanException {
        Reference reference = new Reference(source);
        int queries = layout.queries(0);
        int keys = layout.keys(0);
        int dim = source.get("q").shape().getLast().intValue();
        Matrix2DDouble q = new Matrix2DDouble(rows, dim);
        Matrix2DDouble transposedK = new Matrix2DDouble(dim, keys);
        Matrix2DDouble v = new Matrix2DDouble(keys, reference.valueDim);
        Matrix2DDouble scores = new Matrix2DDouble(rows, keys);
        Matrix2DDouble out = new Matrix2DDouble(rows, reference.valueDim);
        TaskGraph graph = new TaskGraph("unfused")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, q, transposedK, v)
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, scores)
                .task("scores", MatrixMath::dgemm, q, transposedK, scores)
                .task(
                        "softmax",
                        Unfused::softmax,
                        scores,
                        queries,
                        source.options().flag("causal") ? keys - queries : keys)
                .task("mix", MatrixMath::dgemm, scores, v, out)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, out);
        GridScheduler grids = new GridScheduler();
        grids.addWorkerGrid("unfused.scores", grid(scores));
        grids.addWorkerGrid("unfused.mix", grid(out));
        WorkerGrid byRow = new WorkerGrid1D(rows);
        byRow.setLocalWork(groupOf(rows, GROUP), 1, 1);
        grids.addWorkerGrid("unfused.softmax", byRow);

        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withDevice(device)
                    .withGridScheduler(grids)
                    .withProfiler(ProfilerMode.SILENT)
                    .execute();
            long nanos = 0;
            int group = rows / queries;
            for (int pair = 0; pair < layout.sequences() * layout.kvHeads(); pair++) {
                int b = pair / layout.kvHeads();
                int head = pair % layout.kvHeads();
                HostArray qs = source.get("q");
                HostArray ks = source.get("k");
                HostArray vs = source.get("v");
                fill(
                        q,
                        (row, c) -> reference.scale
                                * element(qs, layout.queryRow(b, row % queries, head * group + row / queries), c));
                fill(transposedK, (c, key) -> element(ks, layout.keyRow(b, key, head), c));
                fill(v, (key, c) -> element(vs, layout.keyRow(b, key, head), c));
                nanos += plan.execute().getProfilerResult().getDeviceKernelTime();
                double[] exact =
                        reference.row(b, head * group, queries / 2, x -> x).out();
                if (!IntStream.range(0, exact.length)
                        .allMatch(c -> Math.abs(out.get(queries / 2, c) - exact[c]) < 1e-5)) {
                    throw new DeviceException("its result is wrong");
                }
            }
            return (double) nanos / 1e6;
        }
    }

    /** Of like devices, any gives the same time. */
    private static TornadoDevice deviceOf(Listing found) {
        TornadoRuntime runtime = TornadoRuntimeProvider.getTornadoRuntime();
        return IntStream.range(0, runtime.getNumBackends())
                .mapToObj(runtime::getBackend)
                .filter(backend -> found.name()
                        .startsWith("tornado-" + backend.getBackendType().name().toLowerCase(Locale.ROOT)))
                .flatMap(backend -> backend.getAllDevices().stream())
                .filter(device ->
                        device.getPhysicalDevice().getDeviceName().strip().equals(found.hardware()))
                .findFirst()
                .orElseThrow();
    }

    /** The largest power of two, up to {@code most}, that divides {@code threads}. */
    private static int groupOf(int threads, int most) {
        return Math.min(Integer.lowestOneBit(threads), most);
    }

    /** TornadoVM's own choice can be too large for a kernel's registers. The first axis is the inner loop's. */
    private static WorkerGrid grid(Matrix2DDouble result) {
        WorkerGrid grid = new WorkerGrid2D(result.getNumColumns(), result.getNumRows());
        grid.setLocalWork(groupOf(result.getNumColumns(), GROUP), groupOf(result.getNumRows(), 4), 1);
        return grid;
    }

    private static double element(HostArray array, long row, int channel) {
        return array.get(row * array.shape().getLast() + channel);
    }

    private static void fill(Matrix2DDouble matrix, ToDoubleBiFunction<Integer, Integer> value) {
        IntStream.range(0, matrix.getNumRows()).parallel().forEach(row -> {
            for (int column = 0; column < matrix.getNumColumns(); column++) {
                matrix.set(row, column, value.applyAsDouble(row, column));
            }
        });
    }
}
