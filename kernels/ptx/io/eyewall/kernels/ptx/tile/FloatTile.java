package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.Address;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Spread;
import java.util.List;
import java.util.stream.Stream;

/** An F32 tile in shared memory, and products on it by plain FMA that fill an {@link Accumulator}. */
public record FloatTile(Ptx ptx, I32 address, int rows, int columns) {
    static final int VECTOR = 4;

    /** Padding after each row, and after each eight, keeps in different banks both neighbouring rows and those a run apart. */
    private static final int SKEWED_ROWS = 8;

    public static int bytes(int rows, int columns) {
        return (rows * (columns + VECTOR) + rows / SKEWED_ROWS * VECTOR) * Float.BYTES;
    }

    /** Writes a warp's accumulator, from row {@code firstRow}, for that warp to read after a barrier. */
    void store(Accumulator source, I32 firstRow) {
        Spread spread = ptx.spread();
        for (int row = 0; row < source.rows(); row++) {
            I32 target = at(
                    firstRow.plus(Accumulator.firstRow(ptx)).plus(row * spread.rows()), Accumulator.firstColumn(ptx));
            for (int i = 0; i < source.perRow(); i += spread.run()) {
                store(target.at(offset(0, spread.column(i))), source.row(row).subList(i, i + spread.run()));
            }
        }
    }

    void store(Address target, List<F32> values) {
        ptx.op("st.shared.v" + values.size() + ".f32", target, Ptx.vector(values));
    }

    /** {@code result += this bᵀ}, for this tile's rows from {@code firstRow}. */
    void addProductWithTransposed(Accumulator result, I32 firstRow, FloatTile b) {
        forEachStep(result, firstRow, ptx.constant(0), columns, (depth, step, left) -> {
            I32 right = b.at(Accumulator.firstColumn(ptx), depth);
            for (int i = 0; i < result.perRow(); i++) {
                List<F32> key = load(right, b.offset(ptx.spread().column(i), step), VECTOR);
                for (int d = 0; d < VECTOR; d++) {
                    addOuterProduct(result, i, left, d, key.get(d));
                }
            }
        });
    }

    /** {@code result += this b}, likewise, for as many of this tile's columns from {@code firstColumn} as {@code b} has rows. */
    void addProduct(Accumulator result, I32 firstRow, I32 firstColumn, FloatTile b) {
        int run = ptx.spread().run();
        forEachStep(result, firstRow, firstColumn, b.rows, (depth, step, left) -> {
            I32 right = b.at(depth, Accumulator.firstColumn(ptx));
            for (int d = 0; d < VECTOR; d++) {
                for (int i = 0; i < result.perRow(); i += run) {
                    List<F32> values =
                            load(right, b.offset(step + d, ptx.spread().column(i)), run);
                    for (int j = 0; j < run; j++) {
                        addOuterProduct(result, i + j, left, d, values.get(j));
                    }
                }
            }
        });
    }

    /** The vector at column {@code depth + step} of each of the thread's rows. */
    private interface Step {
        void take(I32 depth, int step, List<List<F32>> left);
    }

    private void forEachStep(Accumulator result, I32 firstRow, I32 firstColumn, int count, Step each) {
        List<I32> own = Accumulator.ownRows(ptx, firstRow, result.warpRows()).stream()
                .map(row -> at(row, firstColumn))
                .toList();
        ptx.loop(0, ptx.constant(count), SKEWED_ROWS, depth -> {
            for (int step : List.of(0, VECTOR)) {
                each.take(
                        depth,
                        step,
                        own.stream()
                                .map(row -> load(row.plus(depth.times(Float.BYTES)), offset(0, step), VECTOR))
                                .toList());
            }
        });
    }

    private static void addOuterProduct(Accumulator result, int index, List<List<F32>> left, int depth, F32 right) {
        for (int row = 0; row < result.rows(); row++) {
            result.get(row, index).set(left.get(row).get(depth).fma(right, result.get(row, index)));
        }
    }

    private List<F32> load(I32 from, long offset, int count) {
        List<F32> values = Stream.generate(ptx::newF32).limit(count).toList();
        ptx.op("ld.shared.v" + count + ".f32", Ptx.vector(values), from.at(offset));
        return values;
    }

    I32 at(I32 row, I32 column) {
        return address.plus(row.times(columns + VECTOR)
                .plus(row.over(SKEWED_ROWS).times(VECTOR))
                .plus(column)
                .times(Float.BYTES));
    }

    /** From one place to another, for a step that takes the first's row past no other multiple of eight. */
    long offset(int row, int column) {
        return bytes(row, columns) + (long) column * Float.BYTES;
    }
}
