package io.eyewall.kernels.ptx.tile;

import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BinaryOperator;

/**
 * An F32 tile in a warp's registers, in the layout that both {@code mma} and {@code wgmma} use. A thread holds every
 * eighth row from {@code lane / 4}, and in each of them two of every eight columns from {@code 2 × (lane % 4)}.
 */
public final class Accumulator {
    /** A step of an elementwise operation: the new value of a thread's {@code index}th element of its {@code row}th row. */
    @FunctionalInterface
    public interface Update {
        F32 apply(int row, int index, F32 value);
    }

    private final Ptx ptx;
    private final F32[][] values;

    /** The warp's rows, a multiple of 16, by columns, a multiple of 8. */
    public Accumulator(Ptx ptx, int warpRows, int columns) {
        this.ptx = ptx;
        this.values = new F32[warpRows / 8][columns / 4];
        for (F32[] row : values) {
            Arrays.setAll(row, _ -> ptx.newF32());
        }
    }

    /** The first row that a thread holds, in its warp's tile. */
    public static I32 firstRow(Ptx ptx) {
        return ptx.lane().shiftRight(2);
    }

    public static I32 firstColumn(Ptx ptx) {
        return ptx.lane().and(3).times(2);
    }

    /** The two rows that a thread holds, in a tile whose {@code warp}th 16 rows are its warp's. */
    public static List<I32> ownRows(Ptx ptx, I32 warp) {
        I32 first = warp.times(16).plus(firstRow(ptx));
        return List.of(first, first.plus(8));
    }

    /** The column of a thread's {@code index}th element, from its first. */
    public static int column(int index) {
        return index / 2 * 8 + index % 2;
    }

    /** Combines one value from each of the four threads that share a row. */
    public static F32 acrossRow(F32 value, BinaryOperator<F32> combine) {
        F32 pair = combine.apply(value, value.exchange(1));
        return combine.apply(pair, pair.exchange(2));
    }

    /** The rows that one thread holds. */
    public int rows() {
        return values.length;
    }

    /** The elements that one thread holds of a row. */
    public int perRow() {
        return values[0].length;
    }

    public int columns() {
        return 4 * perRow();
    }

    public F32 get(int row, int index) {
        return values[row][index];
    }

    public List<F32> row(int row) {
        return List.of(values[row]);
    }

    public void update(Update update) {
        for (int index = 0; index < perRow(); index++) {
            for (int row = 0; row < rows(); row++) {
                values[row][index].set(update.apply(row, index, values[row][index]));
            }
        }
    }

    public void zero() {
        update((_, _, _) -> ptx.constant(0f));
    }

    /** The registers of 16 rows by {@code count} groups of 8 columns, as a matrix instruction lists them. */
    public String fragment(int rowTile, int firstGroup, int count) {
        List<F32> registers = new ArrayList<>();
        for (int group = firstGroup; group < firstGroup + count; group++) {
            registers.addAll(row(2 * rowTile).subList(2 * group, 2 * group + 2));
            registers.addAll(row(2 * rowTile + 1).subList(2 * group, 2 * group + 2));
        }
        return Ptx.vector(registers);
    }
}
