package io.eyewall.kernels.ptx.emit;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One kernel being written. Java runs at compile time: its loops unroll, and its variables name registers. Control flow
 * on the device is written with {@link #when} and the loop methods.
 */
public final class Ptx {
    public static final String ENTRY = "eyewall";
    public static final int WARP = 32;

    private final StringBuilder body = new StringBuilder();
    private final Map<String, Integer> registers = new TreeMap<>();
    private int labels;
    private boolean fp8Products;

    /** Writes {@code opcode operands;}. */
    public void op(String opcode, Object... operands) {
        body.append("  ").append(opcode);
        for (int i = 0; i < operands.length; i++) {
            body.append(i == 0 ? " " : ", ").append(operands[i] instanceof Float x ? literal(x) : operands[i]);
        }
        body.append(";\n");
    }

    /** Writes an instruction whose first operand is {@code result}. */
    public <R extends Register> R into(R result, String opcode, Object... operands) {
        op(opcode, Stream.concat(Stream.of(result), Arrays.stream(operands)).toArray());
        return result;
    }

    public I32 i32(String opcode, Object... operands) {
        return into(newI32(), opcode, operands);
    }

    public I64 i64(String opcode, Object... operands) {
        return into(new I64(this, register("b64")), opcode, operands);
    }

    B16 b16(String opcode, Object... operands) {
        return into(new B16(this, register("b16")), opcode, operands);
    }

    public F32 f32(String opcode, Object... operands) {
        return into(newF32(), opcode, operands);
    }

    public Pred pred(String opcode, Object... operands) {
        return into(new Pred(this, register("pred")), opcode, operands);
    }

    public I32 newI32() {
        return new I32(this, register("b32"));
    }

    public F32 newF32() {
        return new F32(this, register("f32"));
    }

    /** Two neighbouring floats. {@code load} is the instruction up to its vector size. */
    public List<F32> loadPair(String load, String address) {
        List<F32> pair = List.of(newF32(), newF32());
        op(load + ".v2.f32", vector(pair), address);
        return pair;
    }

    public I32 constant(int value) {
        return i32("mov.b32", value);
    }

    public F32 constant(float value) {
        return f32("mov.f32", value);
    }

    public Pred constant(boolean value) {
        return pred("setp.ne.s32", value ? 1 : 0, 0);
    }

    public I32 thread() {
        return i32("mov.u32", "%tid.x");
    }

    public I32 lane() {
        return thread().and(WARP - 1);
    }

    public I32 warp() {
        return thread().shiftRight(5).uniform();
    }

    public I32 block() {
        return i32("mov.u32", "%ctaid.x");
    }

    public I32 blocks() {
        return i32("mov.u32", "%nctaid.x");
    }

    /** The start of dynamic shared memory, aligned to 1,024 bytes. */
    public I32 shared() {
        return i32("mov.u32", "shared");
    }

    public void syncBlock() {
        op("bar.sync", 0);
    }

    /** Among some warps only. Barrier 0 is the whole block's. */
    public void sync(int barrier, int threads) {
        op("bar.sync", barrier, threads);
    }

    public void syncWarp() {
        op("bar.warp.sync", -1);
    }

    public void when(Pred condition, Runnable then) {
        String end = label();
        op("@!" + condition + " bra", end);
        then.run();
        mark(end);
    }

    /** For a condition that is the same across each warp. */
    public void branch(Pred condition, Runnable then, Runnable otherwise) {
        String other = label();
        String end = label();
        op("@!" + condition + " bra.uni", other);
        then.run();
        op("bra.uni", end);
        mark(other);
        otherwise.run();
        mark(end);
    }

    /** For a condition that is the same across each warp. */
    public void branch(Pred condition, Runnable then) {
        branch(condition, then, () -> {});
    }

    public void repeatWhile(Supplier<Pred> condition, Runnable step) {
        repeat("bra.uni", condition, step);
    }

    /** {@code for (i = from; i < to; i += step)}, with bounds that are the same across each warp. */
    public void loop(I32 from, I32 to, I32 step, Consumer<I32> each) {
        count("bra.uni", from, to, step, each);
    }

    public void loop(int from, I32 to, int step, Consumer<I32> each) {
        loop(constant(from), to, constant(step), each);
    }

    /** Shares the indices from {@code from} up to {@code to} among a warp's lanes. */
    public void acrossLanes(I32 from, I32 to, Consumer<I32> each) {
        count("bra", from.plus(lane()), to, constant(WARP), each);
    }

    /** Repeats {@code step} in each lane for as long as that lane's condition holds. */
    public void repeatInLanes(Supplier<Pred> condition, Runnable step) {
        repeat("bra", condition, step);
    }

    /** Spins until {@code attempt} succeeds. */
    public void until(Supplier<Pred> attempt) {
        String top = label();
        mark(top);
        op("@!" + attempt.get() + " bra", top);
    }

    private void count(String jump, I32 from, I32 to, I32 step, Consumer<I32> each) {
        I32 index = from.copy();
        repeat(jump, () -> index.lessThan(to), () -> {
            each.accept(index);
            index.set(index.plus(step));
        });
    }

    private void repeat(String jump, Supplier<Pred> condition, Runnable step) {
        String top = label();
        String end = label();
        mark(top);
        op(".pragma \"nounroll\""); // Java has unrolled what should be
        op("@!" + condition.get() + " " + jump, end);
        step.run();
        op(jump, top);
        mark(end);
    }

    /** A braced list of registers. */
    public static String vector(List<? extends Register> registers) {
        return registers.stream().map(Register::toString).collect(Collectors.joining(",", "{", "}"));
    }

    public static String vector(Register... registers) {
        return vector(List.of(registers));
    }

    /** Asks for the newer target and PTX version that FP8 {@code mma.sync} needs. */
    public void needFp8Products() {
        fp8Products = true;
    }

    /** The finished module. {@code resident} blocks must fit one multiprocessor's registers. */
    public Source finish(Target target, Arguments arguments, int threads, int resident, int sharedBytes) {
        StringBuilder text = new StringBuilder()
                .append(".version ")
                .append(Target.ptxVersion(fp8Products))
                .append("\n.target ")
                .append(target.name(fp8Products))
                .append("\n.address_size 64\n.extern .shared .align 1024 .b8 shared[];\n")
                .append(".visible .entry " + ENTRY + "(.param .align 64 .b8 arguments[")
                .append(arguments.bytes())
                .append("])\n")
                .append(".maxntid ")
                .append(threads)
                .append(", 1, 1\n.minnctapersm ")
                .append(resident)
                .append("\n{\n");
        registers.forEach((type, count) -> text.append("  .reg ." + type + " %" + type + "_<" + count + ">;\n"));
        return new Source(text.append(body).append("  ret;\n}\n").toString(), threads, sharedBytes);
    }

    private String register(String type) {
        return "%" + type + "_" + (registers.merge(type, 1, Integer::sum) - 1);
    }

    private String label() {
        return "L" + labels++;
    }

    private void mark(String label) {
        body.append(label).append(":\n");
    }

    private static String literal(float value) {
        return "0f%08X".formatted(Float.floatToRawIntBits(value));
    }
}
