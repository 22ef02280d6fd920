package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.exp;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

/**
 * The online softmax of a thread's {@link Row}. For each block, the row's threads {@link #offer} their largest scores, pass
 * a barrier, {@link #raise} the row's maximum, and {@link #weigh} their scores against it.
 */
final class Softmax {
    private final Form form;
    private final Row row;
    private final float minusInfinity;
    private final float leap;

    /** The row's largest score so far, or within a leap of it. */
    float highest;

    private float shift;

    /** The thread's own weights: in earlier blocks, and in this one. */
    private float sum;

    private float blockSum;

    /** A maximum is raised only by more than {@code leap}, so until then weights may exceed 1. */
    Softmax(Form form, Row row, float leap) {
        this.leap = leap;
        this.form = form;
        this.row = row;
        minusInfinity = row.item.reals.get(Settings.MINUS_INFINITY);
        highest = minusInfinity;
    }

    /** What weights are taken relative to. Until a row sees a key any number does, and −∞ would give NaN. */
    static float shift(float highest, float minusInfinity) {
        return highest == minusInfinity ? 0f : highest;
    }

    /** The score, or −∞ for a key outside the window. */
    float windowed(float score, int key, int first, int last) {
        return min(key - first, last - key) < 0 ? minusInfinity : score;
    }

    void offer(float largest, float[] shares) {
        shares[row.thread] = largest;
    }

    /** Leaves in {@code factors} what each row's output so far must be multiplied by. */
    void raise(float[] shares, float[] factors) {
        float raised = highest;
        for (int part = 0; part < row.parts; part++) {
            raised = max(raised, shares[part * form.rows + row.number]);
        }
        raised = raised > highest + leap ? raised : highest;
        shift = shift(raised, minusInfinity);
        float correction = exp(highest - shift);
        highest = raised;
        sum = (sum + blockSum) * correction;
        blockSum = 0f;
        if (row.part == 0) {
            factors[row.number] = correction;
        }
    }

    float weigh(float score) {
        float weight = exp(score - shift);
        blockSum += weight;
        return weight;
    }

    /** Applies the window to scores in local memory, and offers the largest. */
    void offerAll(Block block, float[] scores, float[] shares) {
        int first = row.firstVisible(block);
        int last = row.lastVisible(block);
        float largest = highest;
        for (int n = 0; n < row.keys; n++) {
            float score = windowed(scores[row.at(n)], row.key(n), first, last);
            scores[row.at(n)] = score;
            largest = max(largest, score);
        }
        offer(largest, shares);
    }

    /** Turns scores in local memory into weights, and applies dropout. */
    void weighAll(Block block, Steps steps, float[] scores) {
        for (int n = 0; n < row.keys; n++) {
            scores[row.at(n)] = Stored.rounded(weigh(scores[row.at(n)]), form.queryFormat);
        }
        for (int n = 0; n < steps.drops() * row.keys; n++) {
            scores[row.at(n)] *= (float) row.keeps(steps, block, n);
        }
    }

    /** After the last block, and a barrier before {@link #total}. */
    void shareSum(float[] shares) {
        shares[row.thread] = sum + blockSum;
    }

    /** Of all the row's weights. */
    float total(float[] shares) {
        float total = 0f;
        for (int part = 0; part < row.parts; part++) {
            total += shares[part * form.rows + row.number];
        }
        return total;
    }
}
