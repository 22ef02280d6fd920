package io.eyewall.kernels.ptx;

import io.eyewall.DType;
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
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Joins several of the caller's results. A warp takes one row at a time. */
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

    /** The channels that a lane loads before it waits for any. */
    private static final int AT_ONCE = 4;

    private ResultMerge() {}

    /** {@code types} are those of the {@link #OUTS} in use. */
    public static Source emit(List<DType> types, Target target) {
        Ptx ptx = new Ptx();
        I32 heads = HEADS.get(ptx);
        int parts = types.size() - 1;
        return WarpTasks.emit(ptx, target, LAYOUT, OUTER.get(ptx), ROWS.get(ptx).times(heads), (outer, task) -> {
            I32 row = task.over(heads);
            I32 head = task.modulo(heads);
            Function<RowsField, I64> locate = tensor -> tensor.at(ptx, outer, row, head);
            List<I64> outs = OUTS.stream().limit(types.size()).map(locate).toList();
            List<F32> lses = LSES.stream()
                    .limit(parts)
                    .map(lse -> locate.apply(lse).load(DType.F32, 0))
                    .toList();
            F32 shift = OnlineSoftmax.shift(lses.stream().reduce(F32::max).orElseThrow());
            List<F32> weights = lses.stream().map(lse -> lse.minus(shift).exp()).toList();
            OnlineSoftmax.Total total = new OnlineSoftmax.Total(
                    shift, weights.stream().reduce(F32::plus).orElseThrow());
            locate.apply(LSES.get(parts)).store(ptx.lane().is(0), DType.F32, 0, total.lse());
            F32 factor = total.factor(ptx);
            I32 channels = CHANNELS.get(ptx);
            ptx.loop(0, channels, AT_ONCE * Ptx.WARP, first -> {
                I32 channel = first.plus(ptx.lane());
                IntFunction<I64> own =
                        which -> outs.get(which).plus(channel, types.get(which).bytes());
                IntFunction<Pred> exists = i -> channel.plus(i * Ptx.WARP).lessThan(channels);
                BiFunction<Integer, Integer, F32> load = (which, i) -> own.apply(which)
                        .load(
                                exists.apply(i),
                                types.get(which),
                                (long) i * Ptx.WARP * types.get(which).bytes());
                List<F32> sums = IntStream.range(0, AT_ONCE)
                        .mapToObj(i -> {
                            F32 sum = load.apply(parts - 1, i).times(weights.getLast());
                            for (int part = parts - 2; part >= 0; part--) {
                                sum = load.apply(part, i).fma(weights.get(part), sum);
                            }
                            return sum;
                        })
                        .toList();
                for (int i = 0; i < AT_ONCE; i++) {
                    own.apply(parts)
                            .store(
                                    exists.apply(i),
                                    types.get(parts),
                                    (long) i * Ptx.WARP * types.get(parts).bytes(),
                                    sums.get(i).times(factor));
                }
            });
        });
    }
}
