package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.QueryTile;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Problem;
import java.lang.foreign.MemorySegment;

/**
 * One run of a schedule on the CPU.
 *
 * @param workspace F32 partial results: {@code [slots, heads, Schedule.partialFloats]}
 */
public record Call(Schedule schedule, Operands operands, MemorySegment workspace) {
    Problem problem() {
        return schedule.problem();
    }

    /** The byte offset of a partial result, whose lse is at {@link #partialShift}. */
    long partial(int slot, int head) {
        Heads heads = problem().heads();
        return ((long) slot * heads.query() + head) * Schedule.partialFloats(heads.valueDim()) * Float.BYTES;
    }

    long partialShift(int slot, int head) {
        return partial(slot, head)
                + (long) Schedule.partialShift(problem().heads().valueDim()) * Float.BYTES;
    }

    /** Whether scores get their {@link #shift} before the score steps. Otherwise only each row's maximum does, at the end. */
    boolean shiftsFirst() {
        return operands.shifts() != null && problem().scoring().bendsScores();
    }

    /** What centring took from the scores of a tile's row. */
    float shift(QueryTile tile, int row) {
        Rows shifts = operands.shifts();
        if (shifts == null) {
            return 0;
        }
        int pack = schedule.pack();
        int head = tile.firstHead() + Math.min(row % pack, tile.heads() - 1);
        long at = shifts.at(tile.span().queryOuter(), tile.queryRow() + row / pack, head);
        return shifts.storage().segment().get(JAVA_FLOAT_UNALIGNED, at)
                * problem().scoring().scale();
    }

    /** Adds a row's shift to so many of its scores, {@code step} apart. */
    void addShift(QueryTile tile, int row, float[] scores, int first, int step, int count) {
        float shift = shift(tile, row);
        for (int i = 0; i < count; i++) {
            scores[first + i * step] += shift;
        }
    }

    void roundWeights(float[] weights, int count) {
        for (int i = 0, end = problem().heads().coding().isFp8Attention() ? count : 0; i < end; i++) {
            weights[i] = Coding.roundedWeight(weights[i]);
        }
    }

    static float perHead(View values, int head) {
        return values.storage().segment().get(JAVA_FLOAT_UNALIGNED, (values.offset() + head) * Float.BYTES);
    }
}
