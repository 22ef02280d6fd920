package io.eyewall.kernels.ptx.emit;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Writes a kernel as OpenCL C, with the signature of a TornadoVM prebuilt task. Each argument that it reads is a parameter, and an address
 * two: a buffer and an offset. It adds one to its {@code receipts}, since TornadoVM only prints a failed launch.
 */
public final class OpenClPrinter {
    private static final Map<String, String> TYPES =
            Map.of("b16", "ushort", "b32", "uint", "b64", "ulong", "f32", "float", "pred", "bool");

    /** Where the count is in its buffer, past the header that TornadoVM writes there. */
    public static final int RECEIPTS_AT = 128;

    private final StringBuilder text = new StringBuilder();
    private final SortedSet<Arguments.Place> parameters =
            new TreeSet<>(Comparator.comparingInt(Arguments.Place::offset));
    private final Dialect dialect;
    private int depth = 1;

    private OpenClPrinter(Dialect dialect) {
        this.dialect = dialect;
    }

    static Source print(Kernel kernel, Dialect dialect) {
        OpenClPrinter printer = new OpenClPrinter(dialect);
        kernel.registers()
                .forEach((type, count) -> printer.line(IntStream.range(0, count)
                        .mapToObj(i -> type + "_" + i)
                        .collect(Collectors.joining(", ", TYPES.get(type) + " ", ";"))));
        kernel.body().forEach(printer::print);
        int exchangeBytes = dialect.hasSubGroups() ? 0 : (kernel.threads() + 1) * Integer.BYTES;
        return new Source(
                "#define LANES " + kernel.spread().lanes() + "\n#pragma OPENCL FP_CONTRACT OFF\n" + dialect.prelude()
                        + printer.signature(kernel) + printer.text + "}\n",
                kernel.threads(),
                kernel.sharedBytes() + exchangeBytes,
                false,
                List.copyOf(printer.parameters));
    }

    static String name(Register register) {
        return register.toString().substring(1);
    }

    static String value(Arguments.Place argument) {
        return (argument.isAddress() ? "(ulong) buffer_" + argument.offset() + " + " : "") + "argument_"
                + argument.offset();
    }

    private void print(Statement statement) {
        switch (statement) {
            case Statement.Instruction(Pred guard, String opcode, List<Object> operands) -> {
                if (!operands.isEmpty() && operands.getLast() instanceof Arguments.Place argument) {
                    parameters.add(argument);
                }
                String plain = (dialect.inlinesPtx() ? InlinePtx.statement(opcode, operands) : Optional.<String>empty())
                        .orElseGet(() -> OpenClInstructions.statement(opcode, operands));
                line(guard == null ? plain : "if (" + name(guard) + ") " + plain);
            }
            case Statement.When(Pred condition, List<Statement> then) ->
                block("if (" + name(condition) + ")", () -> then.forEach(this::print));
            case Statement.Branch(Pred condition, List<Statement> then, List<Statement> otherwise) -> {
                print(new Statement.When(condition, then));
                if (!otherwise.isEmpty()) {
                    block("else", () -> otherwise.forEach(this::print));
                }
            }
            case Statement.Loop(boolean _, List<Statement> test, Pred condition, List<Statement> step) -> {
                line("#pragma unroll 1");
                block("while (true)", () -> {
                    test.forEach(this::print);
                    line("if (!" + name(condition) + ") break;");
                    step.forEach(this::print);
                });
            }
            case Statement.Until _ ->
                throw new UnsupportedOperationException("OpenCL promises no progress to a thread that spins");
        }
    }

    private void block(String head, Runnable body) {
        line(head + " {");
        depth++;
        body.run();
        depth--;
        line("}");
    }

    private void line(String line) {
        text.repeat("  ", depth).append(line).append('\n');
    }

    /** TornadoVM passes four arguments of its own. Declared as local, its third would take 8 bytes from a tile of exactly 48 KiB. */
    private String signature(Kernel kernel) {
        return """
    __kernel __attribute__((reqd_work_group_size(%s, 1, 1))) SUB_GROUPS void %s(
        __global long *context, __constant uchar *constants, __global uchar *unused, __global int *atomics,
        __global uchar *receipts%s) {
      __local uchar shared[%s] __attribute__((aligned(128)));
      %s
      if (get_global_id(0) == 0) ++*(__global uint *) (receipts + %s);
    """.formatted(
                        kernel.threads(),
                        Ptx.ENTRY,
                        parameters.stream().map(OpenClPrinter::declaration).collect(Collectors.joining()),
                        Math.max(1, kernel.sharedBytes()),
                        dialect.hasSubGroups() ? "" : "__local uint vote, exchanged[" + kernel.threads() + "];",
                        RECEIPTS_AT);
    }

    private static String declaration(Arguments.Place argument) {
        return ",\n    " + (argument.isAddress() ? "__global uchar *buffer_" + argument.offset() + ", " : "")
                + (argument.bytes() == Long.BYTES ? "ulong" : "uint") + " argument_" + argument.offset();
    }
}
