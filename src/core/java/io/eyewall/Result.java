package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.Partial;
import java.util.List;
import java.util.function.Consumer;

/**
 * The output of attention, with the natural logarithm of each row's softmax denominator.
 *
 * @param out {@code [B, Sq, H, Dv]}, or {@code [tokens, H, Dv]} for ragged queries
 * @param lse F32 {@code [B, H, Sq]}, or {@code [H, tokens]}
 */
public record Result(Tensor out, Tensor lse) implements AutoCloseable, Scope.Member {
    /**
     * The result of the same queries over the keys of both results, which must be disjoint. A row that saw no key (0,
     * with {@code lse} −∞) changes nothing. Give sinks to only one of the two.
     */
    public Result merge(Result other) {
        Device device = out.device();
        return device.custody().call(() -> {
            List<Long> shape = out.view().shape();
            require(
                    out.dtype().isFloat() && (shape.size() == 3 || shape.size() == 4),
                    "out must be a float tensor of 3 or 4 axes, not %s",
                    out);
            require(
                    shape.getLast() <= Sizes.MAX_HEAD_SIZE,
                    "head sizes are at most %d, but out is %s",
                    Sizes.MAX_HEAD_SIZE,
                    out);
            require(
                    shape.get(shape.size() - 3) * shape.get(shape.size() - 2) <= 1 << 30,
                    "merge takes at most 2^30 tokens times heads a sequence, but out is %s",
                    out);
            DType dtype = out.dtype();
            List<Partial> parts = List.of(partial(device, dtype, shape), other.partial(device, dtype, shape));
            return compute(
                    device, dtype, shape, joined -> device.engine().merge(parts, joined.partial(device, dtype, shape)));
        });
    }

    @Override
    public void close() {
        out.close();
        lse.close();
    }

    /** Allocates a result and fills it, or frees it again if that fails. */
    static Result compute(Device device, DType dtype, List<Long> outShape, Consumer<Result> fill) {
        Tensor out = device.allocate(dtype, unboxed(outShape));
        Tensor lse = null;
        try {
            lse = device.allocate(DType.F32, unboxed(lseShape(outShape)));
            Result result = new Result(out, lse);
            fill.accept(result);
            return result;
        } catch (RuntimeException e) {
            out.close();
            if (lse != null) {
                lse.close();
            }
            throw e;
        }
    }

    static List<Long> lseShape(List<Long> out) {
        return out.size() == 3 ? List.of(out.get(1), out.get(0)) : List.of(out.get(0), out.get(2), out.get(1));
    }

    Partial partial(Device device, DType dtype, List<Long> shape) {
        out.requireForm("out", dtype, shape);
        lse.requireForm("lse", DType.F32, lseShape(shape));
        return new Partial(out.rows(device, "out"), Rows.ofScalars("lse", lse.readable(device, "lse")));
    }

    static long[] unboxed(List<Long> shape) {
        return shape.stream().mapToLong(Long::longValue).toArray();
    }
}
