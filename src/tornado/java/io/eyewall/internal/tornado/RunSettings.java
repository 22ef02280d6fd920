package io.eyewall.internal.tornado;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import io.eyewall.internal.memory.View;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Operands;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.internal.score.Program;
import io.eyewall.kernels.tornado.Settings;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Fills the {@link Settings} that the forward and backward kernels share. */
final class RunSettings {
    private RunSettings() {}

    /** {@code keys} is how K lies in its array. */
    static void write(
            Problem problem,
            @Nullable Program derivative,
            Operands operands,
            KeyPlan.Strides keys,
            IntArray ints,
            FloatArray reals) {
        Heads heads = problem.heads();
        Scoring scoring = problem.scoring();
        ints.set(Settings.QUERY_HEADS, heads.query());
        ints.set(Settings.QUERY_ROWS, operands.q().rows());
        ints.set(Settings.KEY_BASE, keys.base());
        ints.set(Settings.KEY_OUTER_STRIDE, keys.outer());
        ints.set(Settings.KEY_ROW_STRIDE, keys.row());
        ints.set(Settings.KEY_HEAD_STRIDE, keys.head());
        ints.set(
                Settings.HAS_STEPS,
                scoring.softcap() > 0 || scoring.alibi() || !scoring.steps().isEmpty() ? 1 : 0);
        ints.set(Settings.DROP_THRESHOLD, scoring.dropout().threshold());
        ints.set(Settings.QUERY_SEED, scoring.dropout().querySeed());
        ints.set(Settings.KEY_SEED, scoring.dropout().keySeed());
        reals.set(Settings.GAIN, scoring.dropout().gain());
        reals.set(Settings.MINUS_INFINITY, Float.NEGATIVE_INFINITY);
        reals.set(Settings.SCALE, scoring.scale());
        reals.set(Settings.SOFTCAP, scoring.softcap());
        reals.set(Settings.KEY_UNIT, operands.k().unit());
        reals.set(Settings.VALUE_UNIT, operands.v().unit());
        for (int head = 0; head < heads.query(); head++) {
            reals.set(Settings.PER_HEAD + 2 * head, perHead(operands.slopes(), head, 0));
            reals.set(Settings.PER_HEAD + 2 * head + 1, perHead(operands.sinks(), head, Float.NEGATIVE_INFINITY));
        }
        StepCode.write(scoring.steps(), derivative, heads.query(), ints, reals);
    }

    private static float perHead(@Nullable View values, int head, float absent) {
        return values == null
                ? absent
                : values.storage().segment().get(JAVA_FLOAT_UNALIGNED, (values.offset() + head) * Float.BYTES);
    }
}
