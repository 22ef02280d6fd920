package io.eyewall.kernels.vector;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Position;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;

/** Copies a token's rows, with a rotary embedding if asked. One instance serves one thread. */
public final class MoveKernel {
    private final RowCopier copier = new RowCopier();
    private final float[] row = new float[Sizes.LATENT];

    /** A token's cosine for each pair, and then its sines. Every layer's q and k share them. */
    public static float[] turns(Rotation rotation, Position position) {
        double amplitude = (double) rotation.amplitude() * Rotation.AMPLITUDE_UNIT;
        float[] turns = new float[2 * rotation.pairs()];
        for (int pair = 0; pair < rotation.pairs(); pair++) {
            double angle = rotation.angle(pair, position);
            turns[pair] = (float) (amplitude * Math.cos(angle));
            turns[rotation.pairs() + pair] = (float) (amplitude * Math.sin(angle));
        }
        return turns;
    }

    public void run(Moves.Move move, Rotation rotation, float[] turns, Route route) {
        int pairs = route.rotates() ? rotation.pairs() : 0;
        Rows from = route.from();
        int toOuter = route.keepsRows() ? move.fromOuter() : move.toOuter();
        int toRow = route.keepsRows() ? move.fromRow() : move.toRow();
        for (int head = 0; head < from.heads(); head++) {
            copier.read(from, move.fromOuter(), move.fromRow(), head, row, 0);
            for (int pair = 0; pair < pairs; pair++) {
                int i = rotation.first() + (rotation.interleaved() ? 2 * pair : pair);
                int j = rotation.interleaved() ? i + 1 : i + pairs;
                float cos = turns[pair];
                float sin = turns[pairs + pair];
                float x = row[i];
                row[i] = x * cos - row[j] * sin;
                row[j] = row[j] * cos + x * sin;
            }
            copier.write(row, route.to(), toOuter, toRow, head);
        }
    }
}
