package io.eyewall.kernels.ptx.emit;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One kernel being written, in PTX's instructions whichever language it is printed in. Java runs at compile time: its loops unroll, and its variables name registers. Control flow
 * on the device is written with {@link #when} and the loop methods.
 */
public final class Ptx {
    public static final String ENTRY = "eyewall";
    public static final int WARP = 32;

    private final Spread spread;
    private final Map<String, Integer> registers = new TreeMap<>();
    private List<Statement> statements = new ArrayList<>();
    private boolean fp8Products;
    private boolean hasCompany;

    /** For a kernel whose warps have {@link #WARP} lanes on every device. */
    public Ptx() {
        this(Spread.QUADS);
    }

    public Ptx(Spread spread) {
        this.spread = spread;
    }

    public Spread spread() {
        return spread;
    }

    /** Writes {@code opcode operands;}. */
    public void op(String opcode, Object... operands) {
        guarded(null, opcode, operands);
    }

    void guarded(@Nullable Pred guard, String opcode, Object... operands) {
        statements.add(new Statement.Instruction(guard, opcode, List.of(operands)));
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
    public List<F32> loadPair(String load, Address address) {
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
        return thread().modulo(spread.lanes());
    }

    public I32 warp() {
        return thread().over(spread.lanes()).uniform();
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
        statements.add(new Statement.When(condition, written(then)));
    }

    /** For a condition that is the same across each warp. */
    public void branch(Pred condition, Runnable then, Runnable otherwise) {
        statements.add(new Statement.Branch(condition, written(then), written(otherwise)));
    }

    /** For a condition that is the same across each warp. */
    public void branch(Pred condition, Runnable then) {
        branch(condition, then, () -> {});
    }

    public void repeatWhile(Supplier<Pred> condition, Runnable step) {
        repeat(true, condition, step);
    }

    /** {@code for (i = from; i < to; i += step)}, with bounds that are the same across each warp. */
    public void loop(I32 from, I32 to, I32 step, Consumer<I32> each) {
        count(true, from, to, step, each);
    }

    public void loop(int from, I32 to, int step, Consumer<I32> each) {
        loop(constant(from), to, constant(step), each);
    }

    /** Shares the indices from {@code from} up to {@code to} among a warp's lanes. */
    public void acrossLanes(I32 from, I32 to, Consumer<I32> each) {
        count(false, from.plus(lane()), to, constant(spread.lanes()), each);
    }

    /** Repeats {@code step} in each lane for as long as that lane's condition holds. */
    public void repeatInLanes(Supplier<Pred> condition, Runnable step) {
        repeat(false, condition, step);
    }

    /** Spins until {@code attempt} succeeds. */
    public void until(Supplier<Pred> attempt) {
        List<Pred> succeeded = new ArrayList<>();
        List<Statement> trying = written(() -> succeeded.add(attempt.get()));
        statements.add(new Statement.Until(trying, succeeded.getFirst()));
    }

    private void count(boolean uniform, I32 from, I32 to, I32 step, Consumer<I32> each) {
        I32 index = from.copy();
        repeat(uniform, () -> index.lessThan(to), () -> {
            each.accept(index);
            index.set(index.plus(step));
        });
    }

    private void repeat(boolean uniform, Supplier<Pred> condition, Runnable step) {
        List<Pred> holds = new ArrayList<>();
        List<Statement> test = written(() -> holds.add(condition.get()));
        statements.add(new Statement.Loop(uniform, test, holds.getFirst(), written(step)));
    }

    private List<Statement> written(Runnable writer) {
        List<Statement> outer = statements;
        List<Statement> inner = new ArrayList<>();
        statements = inner;
        writer.run();
        statements = outer;
        return inner;
    }

    public static Vector vector(List<? extends Register> registers) {
        return new Vector(List.copyOf(registers));
    }

    public static Vector vector(Register... registers) {
        return vector(List.of(registers));
    }

    /** Asks for the newer target and PTX version that FP8 {@code mma.sync} needs. */
    public void needFp8Products() {
        fp8Products = true;
    }

    /** Lets the next kernel start, on the same processors. It must wait for this one's results itself. */
    public void admitCompany() {
        op("griddepcontrol.launch_dependents");
        hasCompany = true;
    }

    /** The finished module. {@code resident} blocks must fit one multiprocessor's registers. */
    public Source finish(Target target, Arguments arguments, int threads, int resident, int sharedBytes) {
        Kernel kernel = new Kernel(statements, registers, spread, arguments.bytes(), threads, resident, sharedBytes);
        Dialect dialect = target.dialect();
        return dialect == null
                ? new Source(PtxPrinter.print(kernel, target, fp8Products), threads, sharedBytes, hasCompany, List.of())
                : OpenClPrinter.print(kernel, dialect);
    }

    private String register(String type) {
        return "%" + type + "_" + (registers.merge(type, 1, Integer::sum) - 1);
    }
}
