package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.internal.problem.Centring;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.Arguments.FloatField;
import io.eyewall.kernels.ptx.emit.Arguments.IntField;
import io.eyewall.kernels.ptx.emit.Arguments.LongField;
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
import java.util.function.Consumer;

/** The two kernels of a {@link Centring}. */
public final class CentreKeys {
    public static final Arguments LAYOUT = new Arguments();

    /** Keys or queries. */
    public static final RowsField FROM = LAYOUT.newRows();

    public static final RowsField CENTRES = LAYOUT.newRows();
    public static final RowsField SHIFTS = LAYOUT.newRows();
    public static final LongField TABLE = LAYOUT.newAddress();
    public static final IntField HEADS = LAYOUT.newInt();
    public static final IntField CHANNELS = LAYOUT.newInt();

    /** The query heads to a centre. */
    public static final IntField GROUP = LAYOUT.newInt();

    public static final FloatField FACTOR = LAYOUT.newFloat();

    /** The channels of a centre that are loaded before any is looked at. */
    private static final int RUN = 16;

    private final Ptx ptx = new Ptx();
    private final DType dtype;

    private CentreKeys(DType dtype) {
        this.dtype = dtype;
    }

    /** A lane takes one channel of one head of a sample. */
    public static Source find(DType dtype, Target target) {
        CentreKeys kernel = new CentreKeys(dtype);
        Ptx ptx = kernel.ptx;
        I32 heads = HEADS.get(ptx);
        I32 tasks = heads.times(warpsFor(CHANNELS.get(ptx)));
        return WarpTasks.emit(ptx, target, LAYOUT, kernel.header(Centring.SAMPLE_COUNT), tasks, (index, task) -> {
            I64 sample = kernel.at(kernel.header(Centring.FIRST_SAMPLE).plus(index.times(Centring.SAMPLE_WORDS)));
            kernel.inLanes(
                    task.over(heads), CHANNELS.get(ptx), channel -> kernel.find(sample, task.modulo(heads), channel));
        });
    }

    /** A lane takes one head of a query, and reads it only where its centre is not 0. */
    public static Source shift(DType dtype, Target target) {
        CentreKeys kernel = new CentreKeys(dtype);
        if (target.hasDependentLaunch()) {
            kernel.ptx.admitCompany(); // attention runs meanwhile, and waits before its epilogue
        }
        I32 count = kernel.header(Centring.QUERY_COUNT);
        return WarpTasks.emit(
                kernel.ptx,
                target,
                LAYOUT,
                warpsFor(count),
                HEADS.get(kernel.ptx),
                (warp, head) -> kernel.inLanes(warp, count, query -> kernel.shift(query, head)));
    }

    private void find(I64 sample, I32 head, I32 channel) {
        List<F32> values = new ArrayList<>();
        F32 spoilt = ptx.constant(0f);
        for (int i = 0; i < Centring.SAMPLES; i++) {
            values.add(load(row(FROM, sample, i, head), channel));
            spoilt = values.getLast().fma(ptx.constant(0f), spoilt);
        }
        F32 highest = values.stream().reduce(F32::max).orElseThrow();
        sortLowerHalf(values);
        F32 median = values.get(Centring.SAMPLES / 2);
        F32 zero = ptx.constant(0f);
        I32 moving = at(channel.over(Integer.SIZE).plus(Centring.MOVING)).loadInt(0);
        Pred centred = zero.lessThan(values.getFirst())
                .or(highest.lessThan(zero))
                .and(spoilt.is(0))
                .and(ptx.i32("shr.s32", moving, channel.modulo(Integer.SIZE))
                        .and(1)
                        .is(0));
        I32 needed = centred.select(word(sample, Centring.IS_SHORT).times(CHANNELS.get(ptx)), ptx.constant(0));
        I32 small = countSmall(row(FROM, sample, 0, head), needed, median.abs());
        centre(sample, head)
                .plus(channel, Float.BYTES)
                .store(
                        ptx.constant(true),
                        DType.F32,
                        0,
                        centred.not()
                                .or(small.times(4).lessThan(needed.times(3)))
                                .select(0, median));
    }

    /** Puts the least values in order, up to the median. */
    private static void sortLowerHalf(List<F32> values) {
        for (int i = 0; i <= values.size() / 2; i++) {
            for (int j = i + 1; j < values.size(); j++) {
                F32 first = values.get(i);
                values.set(i, first.min(values.get(j)));
                values.set(j, first.max(values.get(j)));
            }
        }
    }

    private I32 countSmall(I64 key, I32 channels, F32 beside) {
        I32 small = ptx.constant(0);
        I32 channel = ptx.constant(0);
        ptx.repeatInLanes(() -> channel.lessThan(channels), () -> {
            small.set(small.plus(load(key, channel)
                    .abs()
                    .times(Centring.STANDING_OUT)
                    .lessThan(beside)
                    .select(1, 0)));
            channel.set(channel.plus(1));
        });
        return small;
    }

    private void shift(I32 index, I32 head) {
        I64 query = at(index.times(Centring.QUERY_WORDS).plus(Centring.FIRST_QUERY));
        I64 q = row(FROM, query, 0, head);
        I64 centre = centre(query, head.over(GROUP.get(ptx)));
        I32 channels = CHANNELS.get(ptx);
        F32 product = ptx.constant(0f);
        I32 first = ptx.constant(0);
        ptx.repeatInLanes(() -> first.lessThan(channels), () -> {
            List<F32> run = new ArrayList<>();
            while (run.size() < RUN) {
                run.addAll(centre.plus(first, Float.BYTES).loadVector(DType.F32, (long) run.size() * Float.BYTES));
            }
            ptx.when(
                    run.stream()
                            .map(F32::abs)
                            .reduce(F32::max)
                            .orElseThrow()
                            .is(0)
                            .not(),
                    () -> {
                        // Each lane's row is in a sector of its own, so every load that is left out counts.
                        I64 channel = q.plus(first, dtype.bytes());
                        for (int c = 0; c < RUN; c++) {
                            F32 own = channel.load(run.get(c).is(0).not(), dtype, (long) c * dtype.bytes());
                            product.set(own.fma(run.get(c), product));
                        }
                    });
            first.set(first.plus(RUN));
        });
        row(SHIFTS, query, 0, head).store(ptx.constant(true), DType.F32, 0, product.times(FACTOR.get(ptx)));
    }

    private static I32 warpsFor(I32 count) {
        return count.plus(Ptx.WARP - 1).over(Ptx.WARP);
    }

    private void inLanes(I32 warp, I32 count, Consumer<I32> each) {
        ptx.acrossLanes(warp.times(Ptx.WARP), warp.plus(1).times(Ptx.WARP).min(count), each);
    }

    private I64 row(RowsField tensor, I64 entry, int place, I32 head) {
        int at = Centring.PLACES + 2 * place;
        return tensor.at(ptx, word(entry, at), word(entry, at + 1), head);
    }

    private I64 centre(I64 entry, I32 head) {
        return CENTRES.at(ptx, word(entry, Centring.CENTRE), ptx.constant(0), head);
    }

    private F32 load(I64 row, I32 channel) {
        return row.plus(channel, dtype.bytes()).load(dtype, 0);
    }

    private I64 at(I32 word) {
        return TABLE.get(ptx).plus(word, Integer.BYTES);
    }

    private I32 header(int index) {
        return word(TABLE.get(ptx), index);
    }

    private static I32 word(I64 first, int index) {
        return first.loadInt((long) index * Integer.BYTES);
    }
}
