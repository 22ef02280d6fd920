package io.eyewall.kernels.vector;

import static io.eyewall.kernels.vector.TileMath.PANEL;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.GradientItem;
import io.eyewall.internal.plan.Tile;
import io.eyewall.kernels.vector.TileMath.Strides;
import java.util.Arrays;

/**
 * What a tile of keys adds to a block of dq: {@code dS K}. Lanes are channels here, so rows are cut into strips of {@link
 * TileMath#PANEL}. One instance serves one thread.
 */
final class QueryTerms {
    private final TileMath math = TileMath.BEST;
    private final QueryGradients total;
    private final int channels;

    /** By panel of keys and by strip. */
    private final float[][][] keys;

    private final int step;
    private final float[] changes;
    private final float[][] sums;
    private final float[] terms;
    private final float[] scratch;

    QueryTerms(QueryGradients total, int channels, Tile tile) {
        this.total = total;
        this.channels = channels;
        int strips = Math.ceilDiv(channels, PANEL);
        step = math.leftStep(PANEL);
        changes = new float[tile.keys() * step];
        keys = new float[tile.rows() / PANEL][strips][PANEL * PANEL];
        sums = new float[strips][tile.keys() * PANEL];
        terms = new float[tile.keys() * channels];
        scratch = new float[strips * tile.keys() * PANEL];
    }

    void setKey(int key, float[] scaled) {
        for (int first = 0; first < channels; first += PANEL) {
            System.arraycopy(
                    scaled,
                    first,
                    keys[key / PANEL][first / PANEL],
                    key % PANEL * PANEL,
                    Math.min(PANEL, channels - first));
        }
    }

    void startBlock() {
        for (float[] strip : sums) {
            Arrays.fill(strip, 0);
        }
    }

    /** {@code gradients} are those of the scores of {@code queries} with a panel's first {@code lanes} keys. */
    void accumulate(int panel, int lanes, float[] gradients, int queries, float[] ones) {
        for (int query = 0; query < queries; query++) {
            System.arraycopy(gradients, query * PANEL, changes, query * step, lanes);
        }
        for (int strip = 0; strip < sums.length; strip++) {
            math.accumulate(
                    changes,
                    new Strides(step, 1),
                    keys[panel][strip],
                    sums[strip],
                    ones,
                    scratch,
                    Sizes.roundUp(queries, TileMath.ROW_BLOCK),
                    lanes);
        }
    }

    void finishBlock(GradientItem item, int head, int firstQuery, int queries) {
        for (int query = 0; query < queries; query++) {
            for (int first = 0; first < channels; first += PANEL) {
                System.arraycopy(
                        sums[first / PANEL],
                        query * PANEL,
                        terms,
                        query * channels + first,
                        Math.min(PANEL, channels - first));
            }
        }
        total.add(item, head, firstQuery, queries, terms, scratch);
    }
}
