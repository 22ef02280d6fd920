package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.Merge;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Partial;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntConsumer;

/** Joins results over disjoint keys, and the gradients of such parts. One instance serves one thread. */
public final class MergeKernel {
    private final RowCopier copier = new RowCopier();
    private final Output output = new Output();
    private final float[] part = new float[Sizes.LATENT];
    private final float[] sum = new float[Sizes.LATENT];

    /** The splits of one token. */
    public void run(Call call, Merge merge) {
        Heads heads = call.problem().heads();
        float[] shifts = new float[merge.count()];
        float[] sums = new float[merge.count()];
        for (int head = 0; head < heads.query(); head++) {
            int h = head;
            for (int i = 0; i < shifts.length; i++) {
                long at = call.partialShift(merge.slot(i), head);
                shifts[i] = call.workspace().get(JAVA_FLOAT, at);
                sums[i] = call.workspace().get(JAVA_FLOAT, at + Float.BYTES);
            }
            float lse = join(
                    shifts,
                    sums,
                    heads.valueDim(),
                    i -> MemorySegment.copy(
                            call.workspace(), JAVA_FLOAT, call.partial(merge.slot(i), h), part, 0, heads.valueDim()));
            output.write(call.operands().out(), call.operands().lse(), merge.queryOuter(), merge.queryRow(), head, lse);
        }
    }

    /** One token of the caller's results. */
    public void run(List<Partial> parts, Partial into, int outer, int row) {
        float[] logs = new float[parts.size()];
        float[] ones = new float[parts.size()];
        Arrays.fill(ones, 1);
        for (int head = 0; head < into.out().heads(); head++) {
            int h = head;
            for (int i = 0; i < logs.length; i++) {
                copier.read(parts.get(i).lse(), outer, row, head, logs, i);
            }
            float lse = join(
                    logs, ones, into.out().dim(), i -> copier.read(parts.get(i).out(), outer, row, h, part, 0));
            output.write(into.out(), into.lse(), outer, row, head, lse);
        }
    }

    /** One token of a term, to its total. */
    public void add(Rows term, Rows total, int outer, int row) {
        for (int head = 0; head < total.heads(); head++) {
            copier.read(term, outer, row, head, part, 0);
            copier.read(total, outer, row, head, sum, 0);
            for (int c = 0; c < total.dim(); c++) {
                sum[c] += part[c];
            }
            copier.write(sum, total, outer, row, head);
        }
    }

    /** Each part's weights are relative to its shift, and add up to its sum. */
    private float join(float[] shifts, float[] sums, int channels, IntConsumer loadPart) {
        float max = Float.NEGATIVE_INFINITY;
        for (float each : shifts) {
            max = Math.max(max, each);
        }
        float shift = SoftmaxState.shift(max);
        float total = 0;
        Arrays.fill(output.row, 0);
        for (int i = 0; i < shifts.length; i++) {
            float weight = (float) Math.exp(shifts[i] - shift);
            total += weight * sums[i];
            loadPart.accept(i);
            for (int c = 0; c < channels; c++) {
                output.row[c] += weight * part[c];
            }
        }
        return output.normalise(channels, 1, total, shift);
    }
}
