package io.eyewall.kernels.ptx.attention;

import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import java.util.Arrays;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;

/** The running maximum and sum of a thread's rows. The sum is the thread's own share until the end. */
public final class OnlineSoftmax {
    /**
     * As in FlashAttention-4, a row's maximum follows its scores only once they pass it by this many powers of two. Weights
     * then reach 256, which every type holds, and most blocks need no rescaling.
     */
    private static final float SLACK = 8;

    private final Ptx ptx;

    /** Then maxima are in natural units and subtracted exactly; otherwise they are in powers of two. */
    private final boolean scaled;

    private final F32[] max;
    private final F32[] sum;
    private final F32[] correction;

    /** A row's result: what its weighted sum of values is multiplied by, and the log of its denominator. */
    public record Total(F32 factor, F32 lse) {
        /** From a sum of weights that were taken relative to {@code shift}. */
        public static Total of(Ptx ptx, F32 shift, F32 sum) {
            return new Total(sum.is(0).select(0, ptx.constant(1f).over(sum)), shift.plus(sum.log()));
        }
    }

    public OnlineSoftmax(Ptx ptx, Variant variant, int rows) {
        this.ptx = ptx;
        this.scaled = variant.scalesFirst();
        this.max = Stream.generate(() -> ptx.constant(Float.NEGATIVE_INFINITY))
                .limit(rows)
                .toArray(F32[]::new);
        this.sum = Stream.generate(() -> ptx.constant(0f)).limit(rows).toArray(F32[]::new);
        this.correction = Stream.generate(ptx::newF32).limit(rows).toArray(F32[]::new);
    }

    /** What weights are taken relative to. Until a row sees a key any number does, and −∞ would give NaN. */
    public static F32 shift(F32 max) {
        return max.is(Float.NEGATIVE_INFINITY).select(0, max);
    }

    /** Takes in a block's scores, and leaves their weights in their place. */
    public Accumulator absorb(Accumulator scores) {
        F32 toLog2 = AttentionArguments.UNIT.get(ptx).times(F32.LOG2_E);
        F32[] minusShift = new F32[max.length];
        for (int row = 0; row < max.length; row++) {
            F32 blockMax = Accumulator.acrossRow(reduce(scores.row(row), F32::max), F32::max);
            F32 candidate = scaled ? blockMax : blockMax.times(toLog2);
            F32 raised = max[row].plus(scaled ? SLACK * F32.LN_2 : SLACK)
                    .lessThan(candidate)
                    .select(candidate, max[row]);
            minusShift[row] = shift(raised).negate();
            F32 fall = max[row].plus(minusShift[row]);
            correction[row].set(scaled ? fall.exp() : fall.exp2());
            max[row].set(raised);
        }
        scores.update((row, _, x) -> scaled
                ? x.plus(minusShift[row]).exp()
                : x.fma(toLog2, minusShift[row]).exp2());
        for (int row = 0; row < max.length; row++) {
            sum[row].set(sum[row].fma(correction[row], reduce(scores.row(row), F32::plus)));
        }
        return scores;
    }

    /** Whether the latest block needs {@link #rescale} in any row of the warp. */
    public Pred hasRisen() {
        return Arrays.stream(correction)
                .map(factor -> factor.is(1).not())
                .reduce(Pred::or)
                .orElseThrow()
                .inAnyLane();
    }

    /** Brings what earlier blocks summed to the latest block's maximum. */
    public void rescale(Accumulator out) {
        out.update((row, _, x) -> x.times(correction[row]));
    }

    public Total total(int row) {
        return Total.of(ptx, scaled ? max[row] : max[row].times(F32.LN_2), Accumulator.acrossRow(sum[row], F32::plus));
    }

    /** In two chains, which halves the wait on each result. */
    private static F32 reduce(List<F32> values, BinaryOperator<F32> combine) {
        F32 even = values.get(0);
        F32 odd = values.get(1);
        for (int i = 2; i < values.size(); i += 2) {
            even = combine.apply(even, values.get(i));
            odd = combine.apply(odd, values.get(i + 1));
        }
        return combine.apply(even, odd);
    }
}
