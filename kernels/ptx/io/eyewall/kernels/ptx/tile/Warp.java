package io.eyewall.kernels.ptx.tile;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.Ptx;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Matrix products by one warp with {@code mma.sync}, which every NVIDIA generation since Ampere has. */
public final class Warp {
    private final Ptx ptx;
    private final String instruction;

    public Warp(Ptx ptx, DType dtype) {
        this.ptx = ptx;
        this.instruction =
                "mma.sync.aligned.m16n8k16.row.col.f32." + (dtype == DType.F16 ? "f16.f16" : "bf16.bf16") + ".f32";
    }

    /** {@code result = a bᵀ}, for the rows of {@code a} from {@code firstRow}. */
    public void multiplyTransposed(Accumulator result, SharedTile a, I32 firstRow, SharedTile b) {
        I32 lane = ptx.lane();
        I32 left = a.chunk(firstRow.plus(lane.and(15)), lane.shiftRight(4));
        I32 right = b.chunk(
                lane.and(7).plus(lane.shiftRight(4).times(8)),
                lane.shiftRight(3).and(1));
        result.zero();
        for (int step = 0; step < a.steps(); step++) {
            List<String> rows = new ArrayList<>();
            for (int rowTile = 0; rowTile < result.rows() / 2; rowTile++) {
                rows.add(Ptx.vector(load("", a.moved(left, 16 * rowTile, 2 * step))));
            }
            for (int group = 0; group < result.columns() / 8; group += 2) {
                multiply(result, group, rows, load("", b.moved(right, 8 * group, 2 * step)));
            }
        }
    }

    /** {@code result += a b}. */
    public void accumulate(Accumulator result, Operand a, SharedTile b) {
        I32 lane = ptx.lane();
        I32 right = b.chunk(lane.and(15), lane.shiftRight(4));
        for (int step = 0; step < a.steps(); step++) {
            List<String> rows = new ArrayList<>();
            for (int rowTile = 0; rowTile < result.rows() / 2; rowTile++) {
                rows.add(a.fragment(rowTile, step));
            }
            for (int group = 0; group < result.columns() / 8; group += 2) {
                multiply(result, group, rows, load(".trans", b.moved(right, 16 * step, group)));
            }
        }
    }

    /** Adds every row tile's product with 16 columns. */
    private void multiply(Accumulator result, int firstGroup, List<String> rows, List<I32> columns) {
        for (int rowTile = 0; rowTile < rows.size(); rowTile++) {
            for (int half = 0; half < 2; half++) {
                String sums = result.fragment(rowTile, firstGroup + half, 1);
                ptx.op(instruction, sums, rows.get(rowTile), Ptx.vector(columns.subList(2 * half, 2 * half + 2)), sums);
            }
        }
    }

    private List<I32> load(String transpose, String address) {
        List<I32> matrices = Stream.generate(ptx::newI32).limit(4).toList();
        ptx.op("ldmatrix.sync.aligned.m8n8.x4" + transpose + ".shared.b16", Ptx.vector(matrices), address);
        return matrices;
    }
}
