package io.eyewall.kernels.tornado;

import static io.eyewall.kernels.tornado.Maths.tanh;
import static uk.ac.manchester.tornado.api.math.TornadoMath.abs;
import static uk.ac.manchester.tornado.api.math.TornadoMath.exp;
import static uk.ac.manchester.tornado.api.math.TornadoMath.log;
import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.score.Program;
import io.eyewall.internal.score.Term;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Runs a score function and a mask. TornadoVM compiles only classes on the class path, so they cannot become kernels of
 * their own.
 *
 * <p>Each register has an integer half in {@code whole} and a float half in {@code real}. Conditions are 0 or 1.
 */
public final class Interpreter {
    // Registers. A score function ends by writing SCORE, and a mask by writing KEEPS.
    public static final int SCORE = 0;
    public static final int KEEPS = 1;
    public static final int BATCH = 2;
    public static final int HEAD = 3;
    public static final int POSITION = 4;
    public static final int ROW = 5;
    public static final int KEY = 6;
    /** In the backward pass, the score function's derivative ends by writing this. */
    public static final int SLOPE = 7;

    /** From here each {@link Term} has one for its element and one for its slope, and the rest are free. */
    public static final int FIRST_FREE = 8;

    public static final int REGISTERS = FIRST_FREE + Program.MAX_INSTRUCTIONS;

    /** Enough for most programs. AMD's compiler keeps this many out of scratch memory. */
    public static final int FEW_REGISTERS = 16;

    // An instruction: its opcode, its target, four operands, and a constant or the word where a table is described.
    public static final int TARGET = 1;
    public static final int OPERANDS = 2;
    public static final int CONSTANT = 6;
    public static final int INSTRUCTION_WORDS = 7;

    /** A table is described by where it starts, in ints or reals, and then the sizes of four axes. */
    public static final int TABLE_WORDS = 5;

    // Opcodes. AND is MIN, and OR is MAX.
    public static final int INTEGER = 0;
    public static final int ADD = 1;
    public static final int SUBTRACT = 2;
    public static final int MULTIPLY = 3;
    public static final int MIN = 4;
    public static final int MAX = 5;
    public static final int ABS = 6;
    public static final int LESS = 7;
    public static final int LESS_REAL = 8;
    public static final int EQUAL = 9;
    public static final int NOT = 10;
    public static final int TO_REAL = 11;
    public static final int FLOOR_DIVIDE = 12;
    public static final int DIVIDE = 13;
    public static final int EXP = 14;
    public static final int LOG = 15;
    public static final int TANH = 16;
    public static final int SELECT = 17;
    public static final int LOOK_UP_INT = 18;

    /** Also gives float constants, from a table of one. */
    public static final int LOOK_UP_REAL = 19;

    private final IntArray ints;
    private final FloatArray reals;
    private final int code;
    private final int[] whole;
    private final float[] real;

    /** {@code code} is the setting that says where to start. */
    Interpreter(Form form, IntArray ints, FloatArray reals, int code) {
        this.ints = form.readOnly(ints);
        this.reals = form.readOnly(reals);
        this.code = code;
        whole = new int[Math.max(form.registers, 1)];
        real = new float[Math.max(form.registers, 1)];
    }

    void load(float score, Place place) {
        real[SCORE] = score;
        real[SLOPE] = 1f;
        whole[KEEPS] = 1;
        whole[BATCH] = place.sequence();
        whole[HEAD] = place.head();
        whole[POSITION] = place.position();
        whole[ROW] = place.row();
        whole[KEY] = place.key();
    }

    /** The new score, or −∞ if the mask hides it. */
    float run(Block block) {
        int end = ints.get(Settings.SCORE_END + block.masked);
        for (int at = ints.get(code); at < end; at += INSTRUCTION_WORDS) {
            execute(at);
        }
        return whole[KEEPS] == 0 ? reals.get(Settings.MINUS_INFINITY) : real[SCORE];
    }

    float slope() {
        return real[SLOPE];
    }

    int elementOf(int term) {
        return whole[FIRST_FREE + 2 * term];
    }

    float slopeOf(int term) {
        return real[FIRST_FREE + 2 * term + 1];
    }

    private void execute(int at) {
        int op = ints.get(at);
        int a = ints.get(at + OPERANDS);
        int constant = ints.get(at + CONSTANT);
        int n = whole[a];
        float x = real[a];
        // A selection's second operand is whichever its first chooses.
        int b = ints.get(at + OPERANDS + 1 + is(op, SELECT) * is(n, 0));
        float y = real[b];
        int integer = integerResult(op, n, whole[b], constant) + is(op, LESS_REAL) * (x < y ? 1 : 0);
        float result = op == TO_REAL ? (float) n : realResult(op, x, y);
        if (op >= LOOK_UP_INT) {
            int element = element(at, constant);
            integer = ints.get(is(op, LOOK_UP_INT) * element);
            result = reals.get(is(op, LOOK_UP_REAL) * element);
        }
        int target = ints.get(at + TARGET);
        whole[target] = integer;
        real[target] = result;
    }

    private static int integerResult(int op, int x, int y, int constant) {
        int result = is(op, INTEGER) * constant
                + is(op, ADD) * (x + y)
                + is(op, SUBTRACT) * (x - y)
                + is(op, MULTIPLY) * x * y
                + is(op, MIN) * min(x, y)
                + is(op, MAX) * max(x, y)
                + is(op, ABS) * max(x, -x)
                + is(op, LESS) * (x < y ? 1 : 0)
                + is(op, EQUAL) * is(x, y)
                + is(op, NOT) * (1 - x)
                + is(op, SELECT) * y;
        if (op == FLOOR_DIVIDE) {
            int sign = Maths.signMask(x);
            result = ((x ^ sign) / constant) ^ sign;
        }
        return result;
    }

    private static float realResult(int op, float x, float y) {
        // Not a switch: TornadoVM drops the labels that follow its default.
        float result = op == SUBTRACT ? x - y : x + y;
        result = op == MULTIPLY ? x * y : result;
        result = op == DIVIDE ? x / y : result;
        result = op == MIN ? min(x, y) : result;
        result = op == MAX ? max(x, y) : result;
        result = op == ABS ? abs(x) : result;
        result = op == EXP ? exp(x) : result;
        result = op == LOG ? log(x) : result;
        result = op == TANH ? tanh(x) : result;
        return op == SELECT ? y : result;
    }

    /** The element that a look-up reads, in the table described at {@code description}. */
    private int element(int at, int description) {
        int index = 0;
        for (int axis = 0; axis < 4; axis++) {
            int size = ints.get(description + 1 + axis);
            index = index * size + max(0, min(whole[ints.get(at + OPERANDS + axis)], size - 1));
        }
        return ints.get(description) + index;
    }

    private static int is(int a, int b) {
        return a == b ? 1 : 0;
    }
}
