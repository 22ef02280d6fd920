package io.eyewall.kernels.vector;

import io.eyewall.internal.memory.Elements;

/** The arithmetic of the CPU kernels, on row-major float arrays. */
public interface TileMath {
    /** The columns of a product's result come in multiples of this. */
    int PANEL = 64;

    /** Its rows come in multiples of this. */
    int ROW_BLOCK = 4;

    /** Chosen once. The Vector API's classes must not be touched unless its module is there. */
    TileMath BEST = choose();

    private static TileMath choose() {
        if (ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent()) {
            return new VectorMath();
        }
        System.getLogger("io.eyewall")
                .log(
                        System.Logger.Level.WARNING,
                        "The cpu engine runs several times slower without the Vector API: start Java with --add-modules jdk.incubator.vector");
        return new ScalarMath();
    }

    /** A left operand that may be transposed: element {@code (row, i)} is at {@code row * rowStep + i * depthStep}. */
    record Strides(int rowStep, int depthStep) {}

    /** {@code c = a b}. Both {@code b} and {@code c} have {@code columns} floats a row. */
    void multiply(float[] a, Strides strides, float[] b, float[] c, int rows, int columns, int depth);

    /** Whether it runs on vectors narrower than AVX-512's. {@link #multiply} is then faster with a {@code depthStep} of 1. */
    default boolean isNarrow() {
        return false;
    }

    /** {@code c = a bᵀ}, for rows of {@code depth} floats, a multiple of {@link #PANEL}. {@code c}'s rows are {@code step} apart. */
    void multiplyTransposed(float[] a, float[] b, float[] c, int rows, int columns, int depth, int step);

    /** One step of the online softmax down each column of a panel. Scores become weights. */
    void absorbColumns(float[] scores, int keys, SoftmaxState state);

    /** The same along one row, which the caller has padded with −∞ to a multiple of {@link #PANEL}. */
    void absorbRow(float[] scores, int at, int keys, SoftmaxState state, int row);

    /** {@code x = exp(x)} over a multiple of {@link #PANEL} values, none much above 0. */
    void exponentiate(float[] values, int count);

    void scaleColumnsAndAdd(float[] panel, int rows, float[] factors, float[] terms);

    /** {@code panel = panel × factors + a b}, with a factor for each column. {@code scratch} is as large as the panel. */
    default void accumulate(
            float[] a,
            Strides strides,
            float[] b,
            float[] panel,
            float[] factors,
            float[] scratch,
            int rows,
            int depth) {
        multiply(a, strides, b, scratch, rows, PANEL, depth);
        scaleColumnsAndAdd(panel, rows, factors, scratch);
    }

    /** The rows of {@link #accumulate} come in multiples of this. */
    default int rowBlock() {
        return ROW_BLOCK;
    }

    /** From BF16. */
    default void widen(short[] halves, float[] to, int at, int count) {
        for (int i = 0; i < count; i++) {
            to[at + i] = Elements.fromBfloat16(halves[i]);
        }
    }

    /** {@code x = cap tanh(x / cap)} over a multiple of {@link #PANEL} values. */
    void softcap(float[] scores, int count, float cap);
}
