package io.eyewall.kernels.vector;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Route;

/** Copies a token's rows, with a rotary embedding if asked. One instance serves one thread. */
public final class MoveKernel {
    private final RowCopier copier = new RowCopier();
    private final float[] row = new float[Sizes.LATENT];
    private final float[] cos = new float[Sizes.MAX_HEAD_SIZE / 2];
    private final float[] sin = new float[Sizes.MAX_HEAD_SIZE / 2];

    public void run(Moves.Move move, Rotation loaded, Route route) {
        Rotation rotation = route.rotates() ? loaded : Rotation.NONE;
        Rows from = route.from();
        int toOuter = route.keepsRows() ? move.fromOuter() : move.toOuter();
        int toRow = route.keepsRows() ? move.fromRow() : move.toRow();
        for (int pair = 0; pair < rotation.pairs(); pair++) {
            double angle = rotation.angle(pair, move.position());
            cos[pair] = (float) Math.cos(angle);
            sin[pair] = (float) Math.sin(angle);
        }
        for (int head = 0; head < from.heads(); head++) {
            copier.read(from, move.fromOuter(), move.fromRow(), head, row, 0);
            for (int pair = 0; pair < rotation.pairs(); pair++) {
                int i = rotation.first() + (rotation.interleaved() ? 2 * pair : pair);
                int j = rotation.interleaved() ? i + 1 : i + rotation.pairs();
                float x = row[i];
                row[i] = x * cos[pair] - row[j] * sin[pair];
                row[j] = row[j] * cos[pair] + x * sin[pair];
            }
            copier.write(row, route.to(), toOuter, toRow, head);
        }
    }
}
