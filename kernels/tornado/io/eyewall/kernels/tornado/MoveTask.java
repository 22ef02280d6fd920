package io.eyewall.kernels.tornado;

import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Rotation;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;

/** Makes {@link Moves} between two float tensors. A thread takes one quad of one head. */
public final class MoveTask {
    // In ints: the Strides of both tensors, and their sizes.
    public static final int FROM = 0;
    public static final int TO = FROM + Strides.INTS;
    public static final int HEADS = TO + Strides.INTS;
    public static final int QUADS = HEADS + 1;

    /** The word of a move that has the target's outer index, before its row. */
    public static final int TARGET = QUADS + 1;

    public static final int INTS = TARGET + 1;

    private MoveTask() {}

    /** Each format has its own tables. {@code rotates} is 1 or 0. */
    public static void move(
            KernelContext context,
            LongArray source,
            LongArray target,
            IntArray moves,
            IntArray ints,
            FloatArray readTables,
            FloatArray writtenTables,
            int read,
            int written,
            int rotates) {
        float[] four = new float[4];
        int quad = context.globalIdx % ints.get(QUADS);
        int head = context.globalIdx / ints.get(QUADS) % ints.get(HEADS);
        int index = context.globalIdx / ints.get(QUADS) / ints.get(HEADS);
        if (index < moves.get(Moves.COUNT)) {
            int move = moves.get(Moves.FIRST_MOVE) + index * Moves.MOVE_WORDS;
            int from = Strides.find(
                    ints, FROM, moves.get(move + Moves.FROM_OUTER), moves.get(move + Moves.FROM_ROW), head);
            int to = Strides.find(
                            ints, TO, moves.get(move + ints.get(TARGET)), moves.get(move + ints.get(TARGET) + 1), head)
                    + quad * Floats.wordsInQuad(written);
            if (read == written && rotates == 0) {
                for (int i = 0; i < Floats.wordsInQuad(read); i++) {
                    target.set(to + i, source.get(from + quad * Floats.wordsInQuad(read) + i));
                }
            } else {
                for (int c = 0; c < 4; c++) {
                    int channel = 4 * quad + c;
                    four[c] = Floats.readAt(source, from, channel, readTables, read);
                    if (rotates == 1) {
                        int first = moves.get(Moves.FIRST_ROTATED);
                        int partner = channel < first ? channel : first + partner(moves, channel - first);
                        float turns = turns(
                                moves, TornadoMath.max(channel - first, 0), TornadoMath.max(partner - first, 0), move);
                        float other = Floats.readAt(source, from, partner, readTables, read);
                        float amplitude = (float) moves.get(Moves.AMPLITUDE) * Rotation.AMPLITUDE_UNIT;
                        float turned = amplitude * (four[c] * Maths.cosine(turns) + other * Maths.sine(turns));
                        four[c] = partner == channel ? four[c] : turned;
                    }
                }
                Floats.writeAt(target, to, four, writtenTables, written);
            }
        }
    }

    /** The other channel of a rotary pair, or the channel itself if it is in none. */
    private static int partner(IntArray moves, int channel) {
        int pairs = moves.get(Moves.PAIRS);
        int half = channel < pairs ? channel + pairs : channel - pairs;
        int paired = moves.get(Moves.INTERLEAVED) == 1 ? channel ^ 1 : half;
        return channel < 2 * pairs ? paired : channel;
    }

    /** The angle, from −½ to ½ of a turn, and negated for the first channel of a pair. */
    private static float turns(IntArray moves, int channel, int partner, int move) {
        int pair = TornadoMath.min(
                TornadoMath.min(channel, partner) >> moves.get(Moves.INTERLEAVED), moves.get(Moves.PAIRS) - 1);
        int entry = Moves.FIRST_PAIR + pair * Moves.PAIR_WORDS;
        int position = moves.get(move + Moves.POSITION + moves.get(entry + Moves.AXIS));
        int low = moves.get(entry + Moves.TURNS_LOW);
        int high = moves.get(entry + Moves.TURNS_HIGH) - Maths.signMask(low); // as low is read signed
        int phase = high * position + (int) (((long) low * position) >> 32);
        return (float) phase * (channel < partner ? -0x1p-32f : 0x1p-32f);
    }
}
