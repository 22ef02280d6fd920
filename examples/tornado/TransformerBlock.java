package examples.tornado;

import io.eyewall.Attention;
import io.eyewall.tornado.AttentionTasks;
import io.eyewall.tornado.Extents;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** A transformer block as one task graph, with attention between the model's own kernels. Arguments: [BACKEND [portable]]. */
public final class TransformerBlock {
    private static final int TOKENS = 96, HEADS = 2, SIZE = 64, WIDTH = HEADS * SIZE;

    private TransformerBlock() {}

    /** {@code y = rmsNorm(x) w}. */
    public static void project(FloatArray x, FloatArray w, FloatArray y) {
        for (@Parallel int i = 0; i < TOKENS * WIDTH; i++) {
            float sum = 0;
            float squares = 0;
            for (int c = 0; c < x.getSize() / TOKENS; c++) {
                float value = x.get(i / WIDTH * WIDTH + c);
                sum += value * w.get(c * WIDTH + i % WIDTH);
                squares += value * value;
            }
            y.set(i, sum / TornadoMath.sqrt(squares / WIDTH));
        }
    }

    /** {@code x += max(y, least) w}. */
    public static void addBack(FloatArray y, FloatArray w, FloatArray x, float least) {
        for (@Parallel int i = 0; i < TOKENS * WIDTH; i++) {
            float sum = x.get(i);
            for (int c = 0; c < x.getSize() / TOKENS; c++) {
                sum += TornadoMath.max(y.get(i / WIDTH * WIDTH + c), least) * w.get(c * WIDTH + i % WIDTH);
            }
            x.set(i, sum);
        }
    }

    public static void main(String[] arguments) throws TornadoExecutionPlanException {
        TornadoDevice device =
                TornadoExecutionPlan.getDevice(arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0, 0);
        boolean portable = arguments.length > 1 && arguments[1].equals("portable");
        Random random = new Random(1);
        FloatArray[] w = IntStream.range(0, 6)
                .mapToObj(_ -> normal(random, WIDTH * WIDTH, 1 / Math.sqrt(WIDTH)))
                .toArray(FloatArray[]::new);
        FloatArray x = normal(random, TOKENS * WIDTH, 1);
        FloatArray expected = inPlainJava(FloatArray.fromArray(x.toHeapArray()), w);
        FloatArray q = activations(),
                k = activations(),
                v = activations(),
                mixed = activations(),
                hidden = activations();

        try (AttentionTasks tasks = portable ? AttentionTasks.portable(device) : AttentionTasks.on(device)) {
            TaskGraph graph = new TaskGraph("block")
                    .transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object[]) w)
                    .transferToDevice(DataTransferMode.EVERY_EXECUTION, x)
                    .task("q", TransformerBlock::project, x, w[0], q)
                    .task("k", TransformerBlock::project, x, w[1], k)
                    .task("v", TransformerBlock::project, x, w[2], v);
            tasks.prefill(
                            graph,
                            "attend",
                            Attention.causal(),
                            new Extents(1, TOKENS, TOKENS, HEADS, HEADS, SIZE),
                            q,
                            k,
                            v,
                            mixed)
                    .task("out", TransformerBlock::addBack, mixed, w[3], x, -1e30f)
                    .task("up", TransformerBlock::project, x, w[4], hidden)
                    .task("down", TransformerBlock::addBack, hidden, w[5], x, 0f)
                    .transferToHost(DataTransferMode.EVERY_EXECUTION, x);
            try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
                tasks.configure(plan, ownGrids()).execute();
            }
            double error = IntStream.range(0, x.getSize())
                    .mapToDouble(i -> Math.abs(x.get(i) - expected.get(i)))
                    .max()
                    .orElseThrow();
            System.out.printf(Locale.ROOT, "On %s, the largest error is %.1e%n", tasks.device(), error);
        }
    }

    private static FloatArray inPlainJava(FloatArray x, FloatArray[] w) {
        FloatArray q = activations(), k = activations(), v = activations(), y = activations();
        project(x, w[0], q);
        project(x, w[1], k);
        project(x, w[2], v);
        for (int row = 0; row < TOKENS * HEADS; row++) {
            double[] sums = new double[SIZE];
            double total = 0;
            for (int key = row % HEADS; key <= row; key += HEADS) {
                double product = 0;
                for (int c = 0; c < SIZE; c++) {
                    product += q.get(row * SIZE + c) * k.get(key * SIZE + c);
                }
                double weight = Math.exp(product / Math.sqrt(SIZE));
                total += weight;
                for (int c = 0; c < SIZE; c++) {
                    sums[c] += weight * v.get(key * SIZE + c);
                }
            }
            for (int c = 0; c < SIZE; c++) {
                y.set(row * SIZE + c, (float) (sums[c] / total));
            }
        }
        addBack(y, w[3], x, -1e30f);
        project(x, w[4], y);
        addBack(y, w[5], x, 0);
        return x;
    }

    /** Left to itself, TornadoVM picks work groups too large for these kernels' registers, and only prints the failure. */
    private static GridScheduler ownGrids() {
        GridScheduler grids = new GridScheduler();
        for (String task : List.of("q", "k", "v", "out", "up", "down")) {
            WorkerGrid grid = new WorkerGrid1D(TOKENS * WIDTH);
            grid.setLocalWork(64, 1, 1);
            grids.addWorkerGrid("block." + task, grid);
        }
        return grids;
    }

    private static FloatArray activations() {
        return new FloatArray(TOKENS * WIDTH);
    }

    private static FloatArray normal(Random random, int size, double deviation) {
        FloatArray array = new FloatArray(size);
        IntStream.range(0, size).forEach(i -> array.set(i, (float) random.nextGaussian(0, deviation)));
        return array;
    }
}
