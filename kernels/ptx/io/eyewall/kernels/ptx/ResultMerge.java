package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Partial;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.Arguments.IntField;
import io.eyewall.kernels.ptx.emit.Arguments.RowsField;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Joins several of the caller's results. A lane takes a run of channels, and a warp as many heads of one token as fill it. */
public final class ResultMerge {
    public static final Arguments LAYOUT = new Arguments();

    /** The results, then the one that they are joined into. */
    public static final List<RowsField> OUTS =
            Stream.generate(LAYOUT::newRows).limit(Partial.MOST_MERGED + 1).toList();

    public static final List<RowsField> LSES =
            Stream.generate(LAYOUT::newRows).limit(Partial.MOST_MERGED + 1).toList();
    public static final IntField OUTER = LAYOUT.newInt();
    public static final IntField ROWS = LAYOUT.newInt();
    public static final IntField HEADS = LAYOUT.newInt();
    public static final IntField CHANNELS = LAYOUT.newInt();

    /** A run of 16-byte vectors, in any type. */
    private static final int RUN = Rows.VECTOR_BYTES / Short.BYTES;

    private final Ptx ptx = new Ptx();
    private final Form form;

    /** Everything that the code depends on: the types of the {@link #OUTS} in use, and the channels in a run. */
    public record Form(List<DType> types, int run) {
        public static Form of(List<Rows> outs) {
            boolean vectorised =
                    outs.stream().allMatch(out -> out.isVectorised() && out.dim() > 0 && out.dim() % RUN == 0);
            return new Form(outs.stream().map(Rows::dtype).toList(), vectorised ? RUN : 1);
        }

        public long tasks(Rows out) {
            return (long) out.outer()
                    * out.rows()
                    * Math.ceilDiv(out.heads(), Math.ceilDiv(Ptx.WARP, Math.max(1, out.dim() / run)));
        }
    }

    private ResultMerge(Form form) {
        this.form = form;
    }

    public static Source emit(Form form, Target target) {
        ResultMerge kernel = new ResultMerge(form);
        Ptx ptx = kernel.ptx;
        I32 heads = HEADS.get(ptx);
        I32 runs = CHANNELS.get(ptx).over(form.run).max(1); // a row of no channels still has an lse
        I32 together = runs.plus(Ptx.WARP - 1).over(runs);
        I32 groups = heads.plus(together).plus(-1).over(together);
        return WarpTasks.emit(ptx, target, LAYOUT, OUTER.get(ptx), ROWS.get(ptx).times(groups), (outer, task) -> {
            I32 row = task.over(groups);
            I32 first = task.modulo(groups).times(together);
            ptx.acrossLanes(ptx.constant(0), together.min(heads.minus(first)).times(runs), run -> {
                I32 head = first.plus(run.over(runs));
                kernel.join(
                        tensor -> tensor.at(ptx, outer, row, head),
                        run.modulo(runs).times(form.run));
            });
        });
    }

    private void join(Function<RowsField, I64> locate, I32 channel) {
        int parts = form.types.size() - 1;
        IntFunction<I64> out = which -> locate.apply(OUTS.get(which))
                .plus(channel, form.types.get(which).bytes());
        List<F32> lses = LSES.stream()
                .limit(parts)
                .map(lse -> locate.apply(lse).load(DType.F32, 0))
                .toList();
        List<List<F32>> values = IntStream.range(0, parts)
                .mapToObj(part -> load(out.apply(part), form.types.get(part)))
                .toList();
        F32 shift = OnlineSoftmax.shift(lses.stream().reduce(F32::max).orElseThrow());
        List<F32> weights = lses.stream().map(lse -> lse.minus(shift).exp()).toList();
        OnlineSoftmax.Total total = new OnlineSoftmax.Total(
                shift, weights.stream().reduce(F32::plus).orElseThrow());
        F32 factor = total.factor(ptx);
        List<F32> joined = new ArrayList<>();
        for (int c = 0; c < form.run; c++) {
            F32 sum = values.getLast().get(c).times(weights.getLast());
            for (int part = parts - 2; part >= 0; part--) {
                sum = values.get(part).get(c).fma(weights.get(part), sum);
            }
            joined.add(sum.times(factor));
        }
        store(out.apply(parts), form.types.getLast(), joined);
        locate.apply(LSES.get(parts)).store(channel.is(0), DType.F32, 0, total.lse());
    }

    private List<F32> load(I64 first, DType dtype) {
        List<F32> run = new ArrayList<>();
        while (run.size() < form.run) {
            run.addAll(
                    form.run == 1
                            ? List.of(first.load(hasChannels(), dtype, 0))
                            : first.loadVector(dtype, (long) run.size() * dtype.bytes()));
        }
        return run;
    }

    private void store(I64 first, DType dtype, List<F32> run) {
        if (form.run == 1) {
            first.store(hasChannels(), dtype, 0, run.getFirst());
            return;
        }
        for (int c = 0; c < RUN; c += Rows.VECTOR_BYTES / dtype.bytes()) {
            first.storeVector(ptx.constant(true), dtype, (long) c * dtype.bytes(), run.subList(c, RUN));
        }
    }

    private Pred hasChannels() {
        return CHANNELS.get(ptx).greaterThan(0);
    }
}
