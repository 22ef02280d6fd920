package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Centring;
import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.IntStream;

/** Finds the centres of keys, and what they take from a query's products: see {@link Centring}. One instance serves one thread. */
public final class CentreKernel {
    private final RowCopier copier = new RowCopier();
    private final float[][] rows = new float[Centring.SAMPLES][Sizes.MAX_HEAD_SIZE];
    private final float[] centre = new float[Sizes.MAX_HEAD_SIZE];

    public void find(Centring.Sample sample, BitSet moving, Rows keys, Rows centres, int head) {
        for (int i = 0; i < rows.length; i++) {
            copier.read(keys, sample.key(i).outer(), sample.key(i).row(), head, rows[i], 0);
        }
        Arrays.fill(centre, 0);
        float[] sorted = new float[rows.length];
        for (int c = moving.nextClearBit(0); c < keys.dim(); c = moving.nextClearBit(c + 1)) {
            float spoilt = 0;
            for (int i = 0; i < rows.length; i++) {
                sorted[i] = rows[i][c];
                spoilt += 0 * sorted[i];
            }
            Arrays.sort(sorted);
            float median = sorted[sorted.length / 2];
            boolean hasOneSign = spoilt == 0 && (sorted[0] > 0 || sorted[sorted.length - 1] < 0);
            centre[c] = hasOneSign && (!sample.isShort() || standsOut(median, keys.dim())) ? median : 0;
        }
        copier.write(centre, centres, sample.centre(), 0, head);
    }

    public void shift(Centring.Query query, Rows q, Rows centres, float factor, Rows shifts) {
        Centring.Place at = query.place();
        int group = q.heads() / centres.heads();
        for (int head = 0; head < q.heads(); head++) {
            copier.read(centres, query.centre(), 0, head / group, centre, 0);
            copier.read(q, at.outer(), at.row(), head, rows[0], 0);
            float product = 0;
            for (int c = 0; c < q.dim(); c++) {
                if (centre[c] != 0) {
                    product += rows[0][c] * centre[c];
                }
            }
            shifts.storage()
                    .segment()
                    .set(JAVA_FLOAT_UNALIGNED, shifts.at(at.outer(), at.row(), head), product * factor);
        }
    }

    private boolean standsOut(float median, int channels) {
        long small = IntStream.range(0, channels)
                .filter(c -> Math.abs(rows[0][c]) * Centring.STANDING_OUT < Math.abs(median))
                .count();
        return 4 * small >= 3L * channels;
    }
}
