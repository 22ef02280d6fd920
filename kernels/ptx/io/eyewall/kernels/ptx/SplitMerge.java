package io.eyewall.kernels.ptx;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.LSE;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.OUT;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.QUERY_HEADS;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.word;

import io.eyewall.DType;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.AttentionArguments;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Joins the partial results of split keys. A small decode has few rows with many parts each, so latency is what counts:
 * a warp takes 32 channels of one row, as 8 lanes by 4 groups, and each group loads many parts at once.
 */
public final class SplitMerge {
    public static final int CHANNELS = 32;

    private static final int VECTOR = 4;
    private static final int LANES = CHANNELS / VECTOR;
    private static final int GROUPS = Ptx.WARP / LANES;

    /** One round then takes the 66 parts of a single sequence with 8 KV heads on an H100. */
    private static final int AT_ONCE = 17;

    /** Intel's GPUs spill with more. */
    private static final int AT_ONCE_ANYWHERE = 4;

    private final Ptx ptx = new Ptx();
    private final DType dtype;
    private final int valueDim;
    private final Target target;

    /** A weighted sum of a lane's channels, with the sum of the weights last, relative to {@code exp(max)}. */
    private record Sum(F32 max, List<F32> values) {}

    private SplitMerge(DType dtype, int valueDim, Target target) {
        this.target = target;
        this.dtype = dtype;
        this.valueDim = valueDim;
    }

    public static Source emit(DType dtype, int valueDim, Target target) {
        SplitMerge kernel = new SplitMerge(dtype, valueDim, target);
        Ptx ptx = kernel.ptx;
        I64 header = word(ptx, ptx.constant(WorkTable.MERGES));
        I32 start = header.loadInt(Integer.BYTES);
        int slices = Math.ceilDiv(valueDim, CHANNELS);
        return WarpTasks.emit(
                ptx,
                target,
                AttentionArguments.LAYOUT,
                header.loadInt(0),
                QUERY_HEADS.get(ptx).times(slices),
                (merge, task) -> kernel.merge(
                        word(ptx, start.plus(merge.times(WorkTable.MERGE_WORDS))),
                        task.over(slices),
                        task.modulo(slices)
                                .times(CHANNELS)
                                .plus(ptx.lane().modulo(LANES).times(VECTOR))));
    }

    private void merge(I64 entry, I32 head, I32 channel) {
        List<I32> fields = IntStream.range(0, WorkTable.MERGE_WORDS)
                .mapToObj(i -> entry.loadInt((long) i * Integer.BYTES))
                .toList();
        List<I32> own = fields.subList(WorkTable.OWN_SLOTS, WorkTable.OWN_SLOTS + 3);
        List<I32> shared = fields.subList(WorkTable.SHARED_SLOTS, WorkTable.SHARED_SLOTS + 3);
        I32 count = own.get(2).plus(shared.get(2));
        Sum running = new Sum(
                ptx.constant(Float.NEGATIVE_INFINITY),
                Stream.generate(() -> ptx.constant(0f)).limit(VECTOR + 1).toList());
        IntConsumer addParts = atOnce -> ptx.loop(0, count, GROUPS * atOnce, first -> {
            List<I32> parts = IntStream.range(0, atOnce)
                    .mapToObj(i -> first.plus(ptx.lane().over(LANES)).plus(i * GROUPS))
                    .toList();
            List<I64> partials = parts.stream()
                    .map(part ->
                            part.lessThan(own.get(2)).select(slot(own, part), slot(shared, part.minus(own.get(2)))))
                    .map(slot -> AttentionArguments.partial(ptx, valueDim, slot, head))
                    .toList();
            if (target.hasDependentLaunch()) { // the branch keeps the work so far above the wait
                ptx.branch(first.is(0), () -> ptx.op("griddepcontrol.wait"));
            }
            List<Sum> sums = new ArrayList<>(List.of(running));
            IntStream.range(0, atOnce)
                    .forEach(i -> sums.add(load(parts.get(i).lessThan(count), partials.get(i), channel)));
            Sum joined = join(sums);
            running.max.set(joined.max);
            IntStream.rangeClosed(0, VECTOR).forEach(i -> running.values.get(i).set(joined.values.get(i)));
        });
        // A large batch has many rows of few parts, whose time would go to parts that are not there.
        ptx.branch(
                count.greaterThan(GROUPS),
                () -> addParts.accept(target.isOpenCl() ? AT_ONCE_ANYWHERE : AT_ONCE),
                () -> addParts.accept(1));
        Sum sum = running;
        for (int bit = LANES; bit < Ptx.WARP; bit *= 2) {
            int lanes = bit;
            sum = join(List.of(
                    sum,
                    new Sum(
                            sum.max.exchange(lanes),
                            sum.values.stream().map(x -> x.exchange(lanes)).toList())));
        }
        store(sum, fields.get(WorkTable.QUERY_OUTER), fields.get(WorkTable.QUERY_ROW), head, channel);
    }

    private static I32 slot(List<I32> firstAndStep, I32 part) {
        return firstAndStep.get(0).plus(part.times(firstAndStep.get(1)));
    }

    private Sum load(Pred exists, I64 partial, I32 channel) {
        F32 shift = ptx.constant(Float.NEGATIVE_INFINITY);
        F32 sum = ptx.constant(0f);
        List<F32> values = Stream.generate(() -> ptx.constant(0f)).limit(VECTOR).toList();
        exists.guard(
                "ld.global.v2.f32",
                Ptx.vector(shift, sum),
                partial.at((long) Schedule.partialShift(valueDim) * Float.BYTES));
        exists.and(channel.lessThan(valueDim))
                .guard(
                        "ld.global.v4.f32",
                        Ptx.vector(values),
                        partial.plus(channel, Float.BYTES).at(0));
        return new Sum(shift, Stream.concat(values.stream(), Stream.of(sum)).toList());
    }

    private Sum join(List<Sum> parts) {
        F32 max = parts.stream().map(Sum::max).reduce(F32::max).orElseThrow();
        F32 shift = OnlineSoftmax.shift(max);
        F32[] values = Stream.generate(() -> ptx.constant(0f)).limit(VECTOR + 1).toArray(F32[]::new);
        for (Sum part : parts) {
            F32 weight = part.max.minus(shift).exp();
            Arrays.setAll(values, i -> part.values.get(i).fma(weight, values[i]));
        }
        return new Sum(max, List.of(values));
    }

    private void store(Sum sum, I32 outer, I32 row, I32 head, I32 channel) {
        OnlineSoftmax.Total total = new OnlineSoftmax.Total(sum.max, sum.values.getLast());
        F32 factor = total.factor(ptx);
        Pred writes = ptx.lane().lessThan(LANES);
        I64 first = OUT.at(ptx, outer, row, head).plus(channel, dtype.bytes());
        for (int i = 0; i < VECTOR; i++) {
            first.store(
                    writes.and(channel.lessThan(valueDim - i)),
                    dtype,
                    (long) i * dtype.bytes(),
                    sum.values.get(i).times(factor));
        }
        LSE.at(ptx, outer, row, head)
                .store(writes.and(channel.is(0)).and(LSE.address().get(ptx).isPresent()), DType.F32, 0, total.lse());
    }
}
