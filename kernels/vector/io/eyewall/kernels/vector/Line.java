package io.eyewall.kernels.vector;

import io.eyewall.internal.plan.QueryTile;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/** A run of up to {@link TileMath#PANEL} scores, with where each one lies. */
final class Line {
    final int[] head = new int[TileMath.PANEL];
    final int[] token = new int[TileMath.PANEL];
    final int[] key = new int[TileMath.PANEL];
    int count;

    /** Tile rows from {@code firstRow}, for one key that is set later. */
    void alongRows(QueryTile tile, int pack, int firstRow, int rows) {
        count = rows;
        for (int i = 0; i < rows; i++) {
            token[i] = (firstRow + i) / pack;
            head[i] = tile.firstHead() + Math.min((firstRow + i) % pack, tile.heads() - 1);
        }
    }

    /** Keys from {@code firstKey}, for one tile row. */
    void alongKeys(QueryTile tile, int pack, int row, IntUnaryOperator positions, int firstKey, int keys) {
        count = keys;
        Arrays.fill(token, row / pack);
        Arrays.fill(head, tile.firstHead() + Math.min(row % pack, tile.heads() - 1));
        Arrays.setAll(key, i -> positions.applyAsInt(firstKey + Math.min(i, keys - 1)));
    }
}
