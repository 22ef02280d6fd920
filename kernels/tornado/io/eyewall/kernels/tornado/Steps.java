package io.eyewall.kernels.tornado;

import static io.eyewall.kernels.tornado.Maths.tanh;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.problem.Dropout;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * What happens to a score between scaling and the softmax, and dropout after it. {@link #begin} and {@link #finish} are
 * one job, which is too large for TornadoVM to inline as one method.
 */
final class Steps {
    private final IntArray ints;
    private final FloatArray reals;
    private final boolean interprets;
    private final Interpreter interpreter;

    /** {@code code} is {@link Settings#CODE}, {@link Settings#DERIVATIVE} if {@link #slope} is needed, or {@link Settings#TERMS} if those are too. */
    Steps(Form form, IntArray ints, FloatArray reals, int code) {
        this.ints = form.readOnly(ints);
        this.reals = form.readOnly(reals);
        interprets = form.registers > 0;
        interpreter = new Interpreter(form, ints, reals, code);
    }

    /** 1 if scores need {@link #begin} and {@link #finish}, and otherwise 0. */
    int any() {
        return ints.get(Settings.HAS_STEPS);
    }

    /** Applies the softcap and ALiBi. */
    float begin(float scaled, Place place) {
        float cap = reals.get(Settings.SOFTCAP);
        float capped = cap > 0f ? cap * tanh(scaled / cap) : scaled;
        int distance = max(place.position() - place.key(), place.key() - place.position());
        float score = capped - reals.get(Settings.PER_HEAD + 2 * place.head()) * (float) distance;
        if (interprets) {
            interpreter.load(score, place);
        }
        return score;
    }

    /** Applies the score function and the mask to what {@link #begin} returned. */
    float finish(float score, Block block) {
        return interprets ? interpreter.run(block) : score;
    }

    /** The derivative of what {@link #finish} returned by what {@link #begin} was given. */
    float slope(float scaled) {
        float cap = reals.get(Settings.SOFTCAP);
        float squeezed = cap > 0f ? tanh(scaled / cap) : 0f;
        return (1f - squeezed * squeezed) * (interprets ? interpreter.slope() : 1f);
    }

    /** Of a learned tensor's term, after {@link #finish}. */
    int elementOf(int term) {
        return interpreter.elementOf(term);
    }

    float slopeOf(int term) {
        return interpreter.slopeOf(term);
    }

    /** 1 with dropout, and otherwise 0. */
    int drops() {
        return min(ints.get(Settings.DROP_THRESHOLD), 1);
    }

    /** 1 if dropout keeps a weight, and otherwise 0. */
    int keeps(int sequence, int head, int row, int key) {
        int query = Dropout.ofQuery(ints.get(Settings.QUERY_SEED), sequence, head, row);
        return Dropout.draw(query, ints.get(Settings.KEY_SEED), key) < ints.get(Settings.DROP_THRESHOLD) ? 0 : 1;
    }
}
