package io.eyewall.kernels.tornado;

import static uk.ac.manchester.tornado.api.math.TornadoMath.max;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

import io.eyewall.internal.plan.WorkTable;
import io.eyewall.internal.problem.Dropout;
import io.eyewall.internal.score.Program;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * The score steps between scaling and the window. TornadoVM compiles only classes on the class path, so a score function
 * or mask cannot become a kernel of its own; it is interpreted inside the attention kernels instead. They hold the loop
 * over instructions, because TornadoVM inlines no helper of more than 600 nodes.
 *
 * <p>Each register has an integer half in {@code whole} and a float half in {@code real}. Conditions are 0 or 1.
 */
public final class Steps {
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

    public static final int FIRST_FREE = 8;
    public static final int REGISTERS = FIRST_FREE + Program.MAX_INSTRUCTIONS;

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

    private Steps() {}

    /** Applies the softcap and ALiBi, and puts the score and its place in their registers. */
    static void begin(
            float scaled,
            IntArray table,
            int item,
            FloatArray reals,
            int token,
            int head,
            int itemKey,
            int[] whole,
            float[] real) {
        begin(
                scaled,
                reals,
                table.get(item + WorkTable.SEQUENCE),
                head,
                table.get(item + WorkTable.POSITION) + token,
                table.get(item + WorkTable.FIRST_QUERY) + token,
                Items.position(table, item, itemKey),
                whole,
                real);
    }

    /** The same for any place. It returns the softcap's slope. */
    static float begin(
            float scaled,
            FloatArray reals,
            int sequence,
            int head,
            int position,
            int row,
            int key,
            int[] whole,
            float[] real) {
        float cap = reals.get(Settings.SOFTCAP);
        float squeezed = cap > 0f ? TornadoMath.tanh(scaled / cap) : 0f;
        float capped = cap > 0f ? cap * squeezed : scaled;
        real[SCORE] = capped - reals.get(Settings.PER_HEAD + 2 * head) * (float) max(position - key, key - position);
        whole[KEEPS] = 1;
        whole[BATCH] = sequence;
        whole[HEAD] = head;
        whole[POSITION] = position;
        whole[ROW] = row;
        whole[KEY] = key;
        return 1f - squeezed * squeezed;
    }

    /** 1 if dropout keeps a weight, and otherwise 0. */
    static int keeps(IntArray ints, int sequence, int head, int row, int key) {
        return Dropout.draw(
                                Dropout.ofQuery(ints.get(Settings.QUERY_SEED), sequence, head, row),
                                ints.get(Settings.KEY_SEED),
                                key)
                        < ints.get(Settings.DROP_THRESHOLD)
                ? 0
                : 1;
    }

    /** The same for a token of a forward item. */
    static int keeps(IntArray table, int item, IntArray ints, int token, int head, int key) {
        return keeps(
                ints, table.get(item + WorkTable.SEQUENCE), head, table.get(item + WorkTable.FIRST_QUERY) + token, key);
    }

    /** 1 with dropout, and otherwise 0. */
    static int drops(IntArray ints) {
        return min(ints.get(Settings.DROP_THRESHOLD), 1);
    }

    /** The word after the last instruction to run in a block, as {@link Items#block} gives it. */
    static int codeEnd(IntArray ints, int block) {
        return ints.get(Settings.SCORE_END + (block & 1));
    }

    static int integerResult(IntArray ints, int at, int[] whole, float[] real) {
        int op = ints.get(at);
        int a = ints.get(at + OPERANDS);
        int b = ints.get(at + OPERANDS + 1);
        int constant = ints.get(at + CONSTANT);
        int x = whole[a];
        int y = whole[b];
        int result = is(op, INTEGER) * constant
                + is(op, ADD) * (x + y)
                + is(op, SUBTRACT) * (x - y)
                + is(op, MULTIPLY) * x * y
                + is(op, MIN) * min(x, y)
                + is(op, MAX) * max(x, y)
                + is(op, ABS) * max(x, -x)
                + is(op, LESS) * (x < y ? 1 : 0)
                + is(op, LESS_REAL) * (real[a] < real[b] ? 1 : 0)
                + is(op, EQUAL) * is(x, y)
                + is(op, NOT) * (1 - x);
        if (op == FLOOR_DIVIDE) {
            result = ((x ^ (x >> 31)) / constant) ^ (x >> 31);
        }
        return result;
    }

    static float realResult(IntArray ints, int at, int[] whole, float[] real) {
        int a = ints.get(at + OPERANDS);
        float x = real[a];
        float y = real[ints.get(at + OPERANDS + 1)];
        int op = ints.get(at);
        // Not a switch: TornadoVM drops the labels that follow its default.
        float result = op == SUBTRACT ? x - y : x + y;
        result = op == MULTIPLY ? x * y : result;
        result = op == DIVIDE ? x / y : result;
        result = op == MIN ? min(x, y) : result;
        result = op == MAX ? max(x, y) : result;
        result = op == ABS ? TornadoMath.abs(x) : result;
        result = op == EXP ? TornadoMath.exp(x) : result;
        result = op == LOG ? TornadoMath.log(x) : result;
        result = op == TANH ? TornadoMath.tanh(x) : result;
        return op == TO_REAL ? (float) whole[a] : result;
    }

    /** The element that a look-up reads, and 0 for any other instruction. */
    static int element(IntArray ints, int at, int[] whole) {
        int index = 0;
        if (ints.get(at) >= LOOK_UP_INT) {
            int description = ints.get(at + CONSTANT);
            for (int axis = 0; axis < 4; axis++) {
                int size = ints.get(description + 1 + axis);
                index = index * size + max(0, min(whole[ints.get(at + OPERANDS + axis)], size - 1));
            }
            index += ints.get(description);
        }
        return index;
    }

    /** Writes an instruction's target: from its results, or for a selection or look-up from where that points. */
    static void finish(
            IntArray ints, FloatArray reals, int at, int n, float x, int element, int[] whole, float[] real) {
        int op = ints.get(at);
        int target = ints.get(at + TARGET);
        int chosen = ints.get(at + OPERANDS + 1 + is(whole[ints.get(at + OPERANDS)], 0));
        whole[target] =
                n + is(op, SELECT) * whole[chosen] + is(op, LOOK_UP_INT) * ints.get(is(op, LOOK_UP_INT) * element);
        float selected = op == SELECT ? real[chosen] : x;
        real[target] = op == LOOK_UP_REAL ? reals.get(element) : selected;
    }

    private static int is(int a, int b) {
        return a == b ? 1 : 0;
    }
}
