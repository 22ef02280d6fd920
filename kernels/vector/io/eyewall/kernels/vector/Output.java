package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.QueryTile;
import io.eyewall.internal.plan.WorkItem;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Finishes one row at a time: normalises it, and writes it to out and lse or to the workspace. */
final class Output {
    /** The row's weighted sum of values, which the caller fills. */
    final float[] row = new float[Sizes.LATENT];

    private final RowCopier rows = new RowCopier();

    void finish(Call call, WorkItem item, int tileRow, float greatest, float sum) {
        QueryTile tile = item.queries();
        int pack = call.schedule().pack();
        int token = tileRow / pack;
        int head = tile.firstHead() + tileRow % pack;
        if (tileRow % pack >= tile.heads()) {
            return;
        }
        float max = call.shiftsFirst() ? greatest : greatest + call.shift(tile, tileRow);
        View sinks = call.operands().sinks();
        float sink = sinks != null && item.addsSink() ? Call.perHead(sinks, head) : Float.NEGATIVE_INFINITY;
        float shift = SoftmaxState.shift(Math.max(max, sink));
        float correction = (float) Math.exp(max - shift);
        float total = sum * correction + (float) Math.exp(sink - shift);
        int channels = call.problem().heads().valueDim();
        if (item.slot() == WorkItem.DIRECT) {
            float lse = normalise(channels, correction, total, shift);
            write(
                    call.operands().out(),
                    call.operands().lse(),
                    tile.span().queryOuter(),
                    tile.queryRow() + token,
                    head,
                    lse);
        } else {
            for (int i = 0; i < channels; i++) {
                row[i] *= correction;
            }
            MemorySegment.copy(row, 0, call.workspace(), JAVA_FLOAT, call.partial(item.slot() + token, head), channels);
            long shiftAt = call.partialShift(item.slot() + token, head);
            call.workspace().set(JAVA_FLOAT, shiftAt, Math.max(max, sink));
            call.workspace().set(JAVA_FLOAT, shiftAt + Float.BYTES, total);
        }
    }

    /** Multiplies the row by {@code factor / total}, and returns its lse. */
    float normalise(int channels, float factor, float total, float shift) {
        float scale = factor / total;
        for (int i = 0; i < channels; i++) {
            row[i] = total == 0 ? 0 : row[i] * scale;
        }
        return shift + (float) Math.log(total);
    }

    void write(Rows out, @Nullable Rows logs, int outer, int queryRow, int head, float lse) {
        rows.write(row, out, outer, queryRow, head);
        if (logs != null) {
            logs.storage().segment().set(JAVA_FLOAT_UNALIGNED, logs.at(outer, queryRow, head), lse);
        }
    }
}
