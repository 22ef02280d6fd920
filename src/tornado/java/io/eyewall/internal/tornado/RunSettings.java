package io.eyewall.internal.tornado;

import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.kernels.tornado.Settings;
import java.lang.foreign.MemorySegment;

/** The {@link Settings} that the forward and backward kernels share. The caller adds its own to {@link #ints}, and uploads them. */
final class RunSettings {
    final int[] ints;
    private final float[] reals;
    private final Operands operands;
    private final StepCode code;

    /** The addresses of the two arrays. */
    record Uploaded(long ints, long reals) {}

    /** {@code keys} is how K and V lie. */
    RunSettings(Problem problem, StepCode code, Operands operands, Words keys) {
        this.operands = operands;
        this.code = code;
        Heads heads = problem.heads();
        Scoring scoring = problem.scoring();
        ints = code.ints();
        reals = code.reals(Formats.of(heads.dtype()));
        ints[Settings.QUERY_HEADS] = heads.query();
        ints[Settings.QUERY_ROWS] = operands.q().rows();
        ints[Settings.KEY_OUTER_STRIDE] = keys.outer() / keys.step();
        ints[Settings.KEY_ROW_STRIDE] = keys.row() / keys.step();
        ints[Settings.KEY_HEAD_STRIDE] = keys.head() / keys.step();
        ints[Settings.HAS_STEPS] =
                scoring.softcap() > 0 || scoring.alibi() || !scoring.steps().isEmpty() ? 1 : 0;
        ints[Settings.DROP_THRESHOLD] = scoring.dropout().threshold();
        ints[Settings.QUERY_SEED] = scoring.dropout().querySeed();
        ints[Settings.KEY_SEED] = scoring.dropout().keySeed();
        reals[Settings.GAIN] = scoring.dropout().gain();
        reals[Settings.MINUS_INFINITY] = Float.NEGATIVE_INFINITY;
        reals[Settings.SCALE] = scoring.scale();
        reals[Settings.SOFTCAP] = scoring.softcap();
        reals[Settings.KEY_UNIT] = operands.k().unit();
        reals[Settings.VALUE_UNIT] = operands.v().unit();
        for (int head = 0; head < heads.query(); head++) {
            reals[Settings.PER_HEAD + 2 * head + 1] = Float.NEGATIVE_INFINITY;
        }
    }

    /** Tells {@link Stored} where an input is. {@code at} is {@link Settings#QUERIES} or one after it. */
    void place(int at, Rows rows, Words words) {
        ints[at + Settings.FIRST_WORD] = words.first();
        ints[at + Settings.ROW_WORDS] = words.step();
        ints[at + Settings.SCALES_AT] = rows.codes() == null ? 0 : rows.codes().scalesAt();
    }

    /** Shifts, slopes, sinks and tables join them on the device. */
    Uploaded upload(Workspace workspace, Packing packing) {
        Rows shifts = operands.shifts();
        long allReals = code.allReals() + (shifts == null ? 0 : Packing.count(shifts));
        ints[Settings.SHIFTS] = shifts == null ? Settings.ZERO : (int) code.allReals();
        ints[Settings.SHIFT_STEP] = shifts == null ? 0 : 1;
        Uploaded at = new Uploaded(
                workspace.upload(MemorySegment.ofArray(ints), code.allInts() * Integer.BYTES),
                workspace.upload(MemorySegment.ofArray(reals), allReals * Float.BYTES));
        if (shifts != null) {
            packing.scalars(shifts, at.reals, code.allReals());
        }
        if (operands.slopes() != null) {
            packing.widen(operands.slopes(), at.reals, Settings.PER_HEAD, 2);
        }
        if (operands.sinks() != null) {
            packing.widen(operands.sinks(), at.reals, Settings.PER_HEAD + 1, 2);
        }
        code.tables()
                .forEach(table -> packing.widen(
                        table.view(), table.view().dtype().isFloat() ? at.reals : at.ints, table.first(), 1));
        return at;
    }
}
