package io.eyewall.kernels.vector;

import static jdk.incubator.vector.FloatVector.broadcast;
import static jdk.incubator.vector.FloatVector.fromArray;
import static jdk.incubator.vector.FloatVector.zero;

import io.eyewall.internal.memory.Elements;
import java.util.Arrays;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;
import org.jspecify.annotations.Nullable;

/** {@link TileMath} on the Vector API. Only the preferred species is fast: a wider one is emulated. */
final class VectorMath implements TileMath {
    private static final VectorSpecies<Float> SPECIES = FloatVector.SPECIES_PREFERRED;
    private static final int LANES = SPECIES.length();
    private static final VectorSpecies<Short> HALVES =
            VectorSpecies.of(short.class, VectorShape.forBitSize(Math.max(64, LANES * Short.SIZE)));

    /** Sixteen accumulators need AVX-512's 32 registers. */
    private static final boolean WIDE = LANES == 16;

    private static final int TALL = 5;

    /** More than a head's channels, and than the keys that a profile can give a tile. */
    private static final int DEEPEST = 1 << 14;

    /** Adding this leaves a small float's nearest integer in the low bits. */
    private static final float ROUNDER = 0x1.8p23f;

    /** Weights below e to this power count as 0, well before their products turn subnormal and slow. */
    private static final float NEGLIGIBLE = -70;

    @Override
    public void multiply(float[] a, Strides strides, float[] b, float[] c, int rows, int columns, int depth) {
        for (int column = 0; column < columns; column += (WIDE ? 4 : 2) * LANES) {
            int row = 0;
            for (; !WIDE && columns == PANEL && strides.depthStep() == 1 && row + TALL <= rows; row += TALL) {
                tallBlock(
                        a, row * strides.rowStep(), strides.rowStep(), b, column, c, row * PANEL + column, depth, null);
            }
            for (row -= row % ROW_BLOCK; row < rows; row += ROW_BLOCK) {
                block(a, row * strides.rowStep(), strides, b, column, c, row * columns + column, columns, depth);
            }
        }
    }

    /**
     * Four rows by two or four vectors of {@code c}, in registers. The JIT drops the second half unless {@link #WIDE}. It
     * stops inlining after about 60 vector operations and then boxes them, which is why this does not add to {@code c}.
     */
    private static void block(
            float[] a, int aAt, Strides strides, float[] b, int bAt, float[] c, int cAt, int step, int depth) {
        int rowStep = strides.rowStep();
        int depthStep = strides.depthStep();
        FloatVector zero = zero(SPECIES);
        FloatVector c00 = zero, c01 = zero, c02 = zero, c03 = zero;
        FloatVector c10 = zero, c11 = zero, c12 = zero, c13 = zero;
        FloatVector c20 = zero, c21 = zero, c22 = zero, c23 = zero;
        FloatVector c30 = zero, c31 = zero, c32 = zero, c33 = zero;
        for (int i = 0; i < depth; i++, aAt += depthStep, bAt += step) {
            FloatVector a0 = broadcast(SPECIES, a[aAt]);
            FloatVector a1 = broadcast(SPECIES, a[aAt + rowStep]);
            FloatVector a2 = broadcast(SPECIES, a[aAt + 2 * rowStep]);
            FloatVector a3 = broadcast(SPECIES, a[aAt + 3 * rowStep]);
            FloatVector b0 = fromArray(SPECIES, b, bAt);
            FloatVector b1 = fromArray(SPECIES, b, bAt + LANES);
            c00 = a0.fma(b0, c00);
            c01 = a0.fma(b1, c01);
            c10 = a1.fma(b0, c10);
            c11 = a1.fma(b1, c11);
            c20 = a2.fma(b0, c20);
            c21 = a2.fma(b1, c21);
            c30 = a3.fma(b0, c30);
            c31 = a3.fma(b1, c31);
            if (WIDE) {
                FloatVector b2 = fromArray(SPECIES, b, bAt + 2 * LANES);
                FloatVector b3 = fromArray(SPECIES, b, bAt + 3 * LANES);
                c02 = a0.fma(b2, c02);
                c03 = a0.fma(b3, c03);
                c12 = a1.fma(b2, c12);
                c13 = a1.fma(b3, c13);
                c22 = a2.fma(b2, c22);
                c23 = a2.fma(b3, c23);
                c32 = a3.fma(b2, c32);
                c33 = a3.fma(b3, c33);
            }
        }
        store(c, cAt, c00, c01);
        store(c, cAt + step, c10, c11);
        store(c, cAt + 2 * step, c20, c21);
        store(c, cAt + 3 * step, c30, c31);
        if (WIDE) {
            store(c, cAt + 2 * LANES, c02, c03);
            store(c, cAt + step + 2 * LANES, c12, c13);
            store(c, cAt + 2 * step + 2 * LANES, c22, c23);
            store(c, cAt + 3 * step + 2 * LANES, c32, c33);
        }
    }

    /** Five rows by two vectors, which fills 16 registers. With constant strides, the JIT checks bounds once and not every step. */
    private static void tallBlock(
            float[] a,
            int aAt,
            int rowStep,
            float[] b,
            int bAt,
            float[] c,
            int cAt,
            int depth,
            float @Nullable [] factors) {
        FloatVector zero = zero(SPECIES);
        FloatVector c00 = zero, c10 = zero, c20 = zero, c30 = zero, c40 = zero;
        FloatVector c01 = zero, c11 = zero, c21 = zero, c31 = zero, c41 = zero;
        // Changes nothing, but unless the JIT knows these bounds, the loop runs at half speed under the parallel and
        // serial collectors.
        int steps = Math.max(1, Math.min(depth, DEEPEST));
        for (int i = 0; i < steps; i++) {
            FloatVector b0 = fromArray(SPECIES, b, bAt + i * PANEL);
            FloatVector b1 = fromArray(SPECIES, b, bAt + i * PANEL + LANES);
            FloatVector a0 = broadcast(SPECIES, a[aAt + i]);
            c00 = a0.fma(b0, c00);
            c01 = a0.fma(b1, c01);
            FloatVector a1 = broadcast(SPECIES, a[aAt + rowStep + i]);
            c10 = a1.fma(b0, c10);
            c11 = a1.fma(b1, c11);
            FloatVector a2 = broadcast(SPECIES, a[aAt + 2 * rowStep + i]);
            c20 = a2.fma(b0, c20);
            c21 = a2.fma(b1, c21);
            FloatVector a3 = broadcast(SPECIES, a[aAt + 3 * rowStep + i]);
            c30 = a3.fma(b0, c30);
            c31 = a3.fma(b1, c31);
            FloatVector a4 = broadcast(SPECIES, a[aAt + 4 * rowStep + i]);
            c40 = a4.fma(b0, c40);
            c41 = a4.fma(b1, c41);
        }
        if (factors != null) {
            FloatVector f0 = fromArray(SPECIES, factors, bAt);
            FloatVector f1 = fromArray(SPECIES, factors, bAt + LANES);
            c00 = fromArray(SPECIES, c, cAt).fma(f0, c00);
            c01 = fromArray(SPECIES, c, cAt + LANES).fma(f1, c01);
            c10 = fromArray(SPECIES, c, cAt + PANEL).fma(f0, c10);
            c11 = fromArray(SPECIES, c, cAt + PANEL + LANES).fma(f1, c11);
            c20 = fromArray(SPECIES, c, cAt + 2 * PANEL).fma(f0, c20);
            c21 = fromArray(SPECIES, c, cAt + 2 * PANEL + LANES).fma(f1, c21);
            c30 = fromArray(SPECIES, c, cAt + 3 * PANEL).fma(f0, c30);
            c31 = fromArray(SPECIES, c, cAt + 3 * PANEL + LANES).fma(f1, c31);
            c40 = fromArray(SPECIES, c, cAt + 4 * PANEL).fma(f0, c40);
            c41 = fromArray(SPECIES, c, cAt + 4 * PANEL + LANES).fma(f1, c41);
        }
        store(c, cAt, c00, c01);
        store(c, cAt + PANEL, c10, c11);
        store(c, cAt + 2 * PANEL, c20, c21);
        store(c, cAt + 3 * PANEL, c30, c31);
        store(c, cAt + 4 * PANEL, c40, c41);
    }

    private static void store(float[] c, int at, FloatVector first, FloatVector second) {
        first.intoArray(c, at);
        second.intoArray(c, at + LANES);
    }

    @Override
    public void accumulate(
            float[] a,
            Strides strides,
            float[] b,
            float[] panel,
            float[] factors,
            float[] scratch,
            int rows,
            int depth) {
        if (WIDE) {
            TileMath.super.accumulate(a, strides, b, panel, factors, scratch, rows, depth);
            return;
        }
        for (int column = 0; column < PANEL; column += 2 * LANES) {
            for (int row = 0; row < rows; row += TALL) {
                tallBlock(
                        a,
                        row * strides.rowStep(),
                        strides.rowStep(),
                        b,
                        column,
                        panel,
                        row * PANEL + column,
                        depth,
                        factors);
            }
        }
    }

    @Override
    public int rowBlock() {
        return WIDE ? ROW_BLOCK : TALL;
    }

    @Override
    public void widen(short[] halves, float[] to, int at, int count) {
        int i = 0;
        for (; i + LANES <= count; i += LANES) {
            ((IntVector) ShortVector.fromArray(HALVES, halves, i)
                            .convertShape(VectorOperators.S2I, IntVector.SPECIES_PREFERRED, 0))
                    .lanewise(VectorOperators.LSHL, Short.SIZE)
                    .reinterpretAsFloats()
                    .intoArray(to, at + i);
        }
        for (; i < count; i++) {
            to[at + i] = Elements.fromBfloat16(halves[i]);
        }
    }

    @Override
    public boolean isNarrow() {
        return !WIDE;
    }

    @Override
    public void multiplyTransposed(float[] a, float[] b, float[] c, int rows, int columns, int depth, int step) {
        float[] lanes = new float[ROW_BLOCK * LANES];
        for (int row = 0; row < rows; row += ROW_BLOCK) {
            for (int column = 0; column < columns; column++) {
                dots(a, row * depth, b, column * depth, depth, lanes);
                for (int i = 0; i < ROW_BLOCK; i++) {
                    c[(row + i) * step + column] = total(lanes, i * LANES);
                }
            }
        }
    }

    private static void dots(float[] a, int aAt, float[] b, int bAt, int depth, float[] lanes) {
        FloatVector zero = zero(SPECIES);
        FloatVector c0 = zero, c1 = zero, c2 = zero, c3 = zero;
        for (int i = 0; i < depth; i += LANES) {
            FloatVector key = fromArray(SPECIES, b, bAt + i);
            c0 = fromArray(SPECIES, a, aAt + i).fma(key, c0);
            c1 = fromArray(SPECIES, a, aAt + depth + i).fma(key, c1);
            c2 = fromArray(SPECIES, a, aAt + 2 * depth + i).fma(key, c2);
            c3 = fromArray(SPECIES, a, aAt + 3 * depth + i).fma(key, c3);
        }
        c0.intoArray(lanes, 0);
        c1.intoArray(lanes, LANES);
        c2.intoArray(lanes, 2 * LANES);
        c3.intoArray(lanes, 3 * LANES);
    }

    /** {@code reduceLanes} may add in any order, so its bits could change once the JIT compiles it. */
    private static float total(float[] lanes, int at) {
        float even = 0;
        float odd = 0;
        for (int lane = 0; lane < LANES; lane += 2) {
            even += lanes[at + lane];
            odd += lanes[at + lane + 1];
        }
        return even + odd;
    }

    @Override
    public void absorbColumns(float[] scores, int keys, SoftmaxState state) {
        float[] lanes = new float[LANES];
        for (int column = 0; column < PANEL; column += LANES) {
            maxima(scores, column, PANEL, keys, lanes);
            for (int lane = 0; lane < LANES; lane++) {
                lanes[lane] = state.raise(column + lane, lanes[lane]);
            }
            weigh(scores, column, PANEL, keys, lanes);
            for (int lane = 0; lane < LANES; lane++) {
                state.sum[column + lane] += lanes[lane];
            }
        }
    }

    @Override
    public void absorbRow(float[] scores, int at, int keys, SoftmaxState state, int row) {
        float[] lanes = new float[LANES];
        maxima(scores, at, LANES, keys / LANES, lanes);
        float max = lanes[0];
        for (float lane : lanes) {
            max = max < lane ? lane : max;
        }
        Arrays.fill(lanes, state.raise(row, max));
        weigh(scores, at, LANES, keys / LANES, lanes);
        state.sum[row] += total(lanes, 0);
    }

    /** The greatest, lane by lane, of {@code count} vectors {@code step} apart. */
    private static void maxima(float[] scores, int at, int step, int count, float[] lanes) {
        FloatVector max = broadcast(SPECIES, Float.NEGATIVE_INFINITY);
        for (int i = 0; i < count; i++) {
            FloatVector score = fromArray(SPECIES, scores, at + i * step);
            max = max.blend(score, max.lt(score)); // cheaper than max(), and a NaN still reaches the sum
        }
        max.intoArray(lanes, 0);
    }

    /**
     * Replaces scores with {@code exp(score - shift)}. {@code lanes} brings the shifts and takes the sums. The
     * exponential is written out here because vectors that cross a call that is not inlined are boxed.
     */
    private static void weigh(float[] scores, int at, int step, int count, float[] lanes) {
        FloatVector shift = fromArray(SPECIES, lanes, 0);
        FloatVector sum = zero(SPECIES);
        for (int i = 0; i < count; i++) {
            FloatVector x = fromArray(SPECIES, scores, at + i * step).sub(shift);
            FloatVector rounded = x.fma(1.442695f, ROUNDER);
            FloatVector n = rounded.sub(ROUNDER);
            FloatVector r = n.fma(broadcast(SPECIES, -0.6931472f), x); // x = n ln 2 + r, with |r| < 0.35
            FloatVector series = r.fma(0.00829031f, 0.04189779f)
                    .fma(r, broadcast(SPECIES, 0.16667636f))
                    .fma(r, broadcast(SPECIES, 0.4999915f))
                    .fma(r, broadcast(SPECIES, 0.99999970f))
                    .fma(r, broadcast(SPECIES, 1f));
            FloatVector power = rounded.reinterpretAsInts()
                    .add(127)
                    .lanewise(VectorOperators.LSHL, 23)
                    .reinterpretAsFloats();
            FloatVector weight = series.mul(power).blend(0, x.lt(NEGLIGIBLE));
            weight.intoArray(scores, at + i * step);
            sum = sum.add(weight);
        }
        sum.intoArray(lanes, 0);
    }

    @Override
    public void scaleColumnsAndAdd(float[] panel, int rows, float[] factors, float[] terms) {
        for (int column = 0; column < PANEL; column += LANES) {
            FloatVector factor = fromArray(SPECIES, factors, column);
            for (int at = column; at < rows * PANEL; at += PANEL) {
                fromArray(SPECIES, panel, at)
                        .fma(factor, fromArray(SPECIES, terms, at))
                        .intoArray(panel, at);
            }
        }
    }

    @Override
    public void exponentiate(float[] values, int count) {
        weigh(values, 0, LANES, count / LANES, new float[LANES]);
    }

    /** Built from {@link #weigh}, as the API's own tanh gives other bits once the JIT compiles it. */
    @Override
    public void softcap(float[] scores, int count, float cap) {
        float[] decay = new float[count];
        for (int i = 0; i < count; i++) {
            decay[i] = -2 * Math.abs(scores[i] / cap);
        }
        exponentiate(decay, count);
        for (int i = 0; i < count; i += LANES) {
            FloatVector score = fromArray(SPECIES, scores, i);
            FloatVector e = fromArray(SPECIES, decay, i);
            FloatVector far = e.fma(-cap, cap).div(e.add(1));
            // Near zero that quotient cancels, and the series is exact enough.
            FloatVector square = score.div(cap).mul(score.div(cap));
            FloatVector near = square.fma(-17f / 315, 2f / 15)
                    .fma(square, broadcast(SPECIES, -1f / 3))
                    .fma(square, broadcast(SPECIES, 1f))
                    .mul(score);
            far.blend(far.neg(), score.lt(0)).blend(near, square.lt(0.04f)).intoArray(scores, i);
        }
    }

    @Override
    public String toString() {
        return LANES + " lanes";
    }
}
