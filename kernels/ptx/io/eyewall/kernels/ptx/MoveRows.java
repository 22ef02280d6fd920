package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.Arguments.IntField;
import io.eyewall.kernels.ptx.emit.Arguments.LongField;
import io.eyewall.kernels.ptx.emit.Arguments.RowsField;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.util.List;
import java.util.stream.Stream;

/** Makes {@link Moves}. A warp takes one head of one token at a time. */
public final class MoveRows {
    public static final Arguments LAYOUT = new Arguments();

    /** Only the first pair can be rotated. An absent second pair has no channels. */
    public static final List<PairField> PAIRS = Stream.generate(
                    () -> new PairField(LAYOUT.newRows(), LAYOUT.newRows(), LAYOUT.newInt()))
            .limit(2)
            .toList();

    public static final LongField TABLE = LAYOUT.newAddress();
    public static final IntField HEADS = LAYOUT.newInt();

    public static final IntField ROTATES = LAYOUT.newInt();

    /** The word of a move that has the target's outer index, before its row. */
    public static final IntField TARGET = LAYOUT.newInt();

    private final Ptx ptx = new Ptx();
    private final DType read;
    private final DType written;

    public record PairField(RowsField from, RowsField to, IntField channels) {}

    private MoveRows(DType read, DType written) {
        this.read = read;
        this.written = written;
    }

    public static Source emit(DType read, DType written, Target target) {
        MoveRows kernel = new MoveRows(read, written);
        return WarpTasks.emit(
                kernel.ptx, target, LAYOUT, kernel.header(Moves.COUNT), HEADS.get(kernel.ptx), kernel::move);
    }

    private void move(I32 index, I32 head) {
        I64 move = TABLE.get(ptx).plus(header(Moves.FIRST_MOVE).plus(index.times(Moves.MOVE_WORDS)), Integer.BYTES);
        I64 target = move.plus(TARGET.get(ptx), Integer.BYTES);
        for (int i = 0; i < PAIRS.size(); i++) {
            PairField pair = PAIRS.get(i);
            I64 from = pair.from.at(ptx, word(move, Moves.FROM_OUTER), word(move, Moves.FROM_ROW), head);
            I64 to = pair.to.at(ptx, word(target, 0), word(target, 1), head);
            if (i == 0) {
                rotate(from, to, move);
            }
            I32 first = i == 0 ? header(Moves.FIRST_ROTATED) : ptx.constant(0);
            I32 rotated = i == 0 ? pairs().times(2) : ptx.constant(0);
            ptx.acrossLanes(ptx.constant(0), pair.channels.get(ptx).minus(rotated), other -> {
                I32 channel = other.lessThan(first).select(other, other.plus(rotated));
                store(to, channel, load(from, channel));
            });
        }
    }

    /** One lane owns both channels of a pair, so this also works in place. */
    private void rotate(I64 from, I64 to, I64 move) {
        I32 pairs = pairs();
        Pred interleaved = header(Moves.INTERLEAVED).is(1);
        F32 amplitude = header(Moves.AMPLITUDE).toFloat().times(Rotation.AMPLITUDE_UNIT);
        ptx.acrossLanes(ptx.constant(0), pairs, pair -> {
            I64 entry = TABLE.get(ptx).plus(pair.times(Moves.PAIR_WORDS).plus(Moves.FIRST_PAIR), Integer.BYTES);
            I32 position = word(move.plus(word(entry, Moves.AXIS), Integer.BYTES), Moves.POSITION);
            I32 phase = ptx.i32("mul.hi.u32", word(entry, Moves.TURNS_LOW), position)
                    .plus(word(entry, Moves.TURNS_HIGH).times(position));
            F32 angle = phase.toFloat().times(Rotation.RADIANS_PER_UNIT);
            F32 cos = ptx.f32("cos.approx.f32", angle).times(amplitude);
            F32 sin = ptx.f32("sin.approx.f32", angle).times(amplitude);
            I32 first = interleaved.select(pair.times(2), pair).plus(header(Moves.FIRST_ROTATED));
            I32 second = first.plus(interleaved.select(ptx.constant(1), pairs));
            F32 x = load(from, first);
            F32 y = load(from, second);
            store(to, first, x.fma(cos, y.times(sin).negate()));
            store(to, second, y.fma(cos, x.times(sin)));
        });
    }

    private I32 pairs() {
        return header(Moves.PAIRS).times(ROTATES.get(ptx));
    }

    private I32 header(int index) {
        return word(TABLE.get(ptx), index);
    }

    private static I32 word(I64 first, int index) {
        return first.loadInt((long) index * Integer.BYTES);
    }

    private F32 load(I64 row, I32 channel) {
        return row.plus(channel, read.bytes()).load(read, 0);
    }

    private void store(I64 row, I32 channel, F32 value) {
        row.plus(channel, written.bytes()).store(ptx.constant(true), written, 0, value);
    }
}
