package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.Arguments.IntField;
import io.eyewall.kernels.ptx.emit.Arguments.LongField;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;

/** Converts contiguous elements between two types. A warp takes a run of them at a time. */
public final class ConvertElements {
    public static final Arguments LAYOUT = new Arguments();
    public static final LongField FROM = LAYOUT.newAddress();
    public static final LongField TO = LAYOUT.newAddress();
    public static final IntField RUNS = LAYOUT.newInt();

    /** The elements in the last run. */
    public static final IntField LAST = LAYOUT.newInt();

    public static final int RUN = 1024;

    private ConvertElements() {}

    public static Source emit(DType from, DType to, Target target) {
        Ptx ptx = new Ptx();
        return WarpTasks.emit(ptx, target, LAYOUT, RUNS.get(ptx), ptx.constant(1), (run, _) -> {
            I64 source = FROM.get(ptx).plus(run, RUN * from.bytes());
            I64 result = TO.get(ptx).plus(run, RUN * to.bytes());
            I32 count = run.plus(1).is(RUNS.get(ptx)).select(LAST.get(ptx), ptx.constant(RUN));
            ptx.acrossLanes(
                    ptx.constant(0),
                    count,
                    i -> result.plus(i, to.bytes())
                            .store(
                                    ptx.constant(true),
                                    to,
                                    0,
                                    source.plus(i, from.bytes()).load(from, 0)));
        });
    }
}
