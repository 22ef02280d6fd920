package io.eyewall.kernels.ptx.attention;

import static io.eyewall.kernels.ptx.attention.AttentionArguments.LSE;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.OUT;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.SINKS;

import io.eyewall.DType;
import io.eyewall.internal.plan.Schedule;
import io.eyewall.internal.plan.WorkItem;
import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax.Total;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.RowStaging;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Normalises a work item's rows and writes them to out and lse, or if keys were split leaves them in the workspace as they are. */
public final class Epilogue {
    private final Ptx ptx;
    private final Item item;
    private final Variant variant;
    private final Accumulator out;
    private final List<Item.Query> queries;
    private final List<Total> totals;

    public Epilogue(Item item, List<I32> tileRows, List<Total> totals, Accumulator out) {
        this.ptx = item.ptx();
        this.item = item;
        this.variant = item.variant();
        this.out = out;
        this.queries = tileRows.stream().map(item::query).toList();
        this.totals = totals;
        for (int row = 0; variant.mayBeCentred() && !variant.shiftsFirst() && row < totals.size(); row++) {
            F32 maximum = totals.get(row).shift();
            maximum.set(item.shift(queries.get(row)).fma(AttentionArguments.UNIT.get(ptx), maximum));
        }
        List<F32> factors =
                Stream.generate(() -> ptx.constant(1f)).limit(totals.size()).toList();
        ptx.branch(SINKS.get(ptx).isPresent().and(item.get(WorkTable.ADDS_SINK).is(1)), () -> addSinks(factors));
        Pred direct = item.get(WorkTable.SLOT).is(WorkItem.DIRECT);
        for (int row = 0; row < totals.size(); row++) {
            F32 factor = factors.get(row);
            factor.set(direct.select(factor.times(totals.get(row).factor(ptx)), factor));
        }
        out.update((row, _, x) -> x.times(factors.get(row)));
    }

    /** The accumulator holds the channels from {@code firstChannel}: all of them, or one of equal slices. */
    public void store(I32 firstChannel) {
        RowWriter writer = new RowWriter(
                ptx,
                variant.dtype(),
                variant.valueDim(),
                variant.packsOut() && (out.columns() >= variant.valueDim() || variant.valueDim() % out.columns() == 0));
        store(
                firstChannel,
                () -> IntStream.range(0, out.rows())
                        .forEach(row -> writer.write(
                                out,
                                row,
                                firstChannel,
                                item.locate(OUT, queries.get(row)),
                                queries.get(row).live())));
    }

    /** For all channels of a packed out, and a warp whose rows start at {@code firstRow}. */
    public void store(RowStaging staging, I32 firstRow) {
        store(ptx.constant(0), () -> {
            Operand packed = new Operand(ptx, variant.dtype(), out);
            packed.set(out);
            staging.write(packed, item.queryRow(OUT, firstRow.plus(ptx.lane().and(15))), variant.valueDim());
        });
    }

    /** A sink may raise a row's shift, and its values must then follow by its factor. */
    private void addSinks(List<F32> factors) {
        for (int row = 0; row < totals.size(); row++) {
            Total keys = totals.get(row);
            F32 sink = SINKS.get(ptx).plus(queries.get(row).head(), Float.BYTES).load(DType.F32, 0);
            F32 highest = keys.shift().max(sink);
            F32 shift = OnlineSoftmax.shift(highest);
            factors.get(row).set(keys.shift().minus(shift).exp());
            keys.sum().set(keys.sum().fma(factors.get(row), sink.minus(shift).exp()));
            keys.shift().set(highest);
        }
    }

    private void store(I32 firstChannel, Runnable storeOut) {
        Pred writesLse = Accumulator.leadsRow(ptx);
        I32 slot = item.get(WorkTable.SLOT);
        ptx.branch(
                slot.is(WorkItem.DIRECT),
                () -> {
                    storeOut.run();
                    for (int row = 0; row < out.rows(); row++) {
                        Item.Query query = queries.get(row);
                        Pred wanted = query.live()
                                .and(writesLse)
                                .and(LSE.address().get(ptx).isPresent());
                        item.locate(LSE, query)
                                .store(wanted, DType.F32, 0, totals.get(row).lse());
                    }
                },
                () -> {
                    int shiftAt = Schedule.partialShift(variant.valueDim());
                    I32 channel = firstChannel.plus(Accumulator.firstColumn(ptx));
                    for (int row = 0; row < out.rows(); row++) {
                        Item.Query query = queries.get(row);
                        I64 partial = AttentionArguments.partial(
                                ptx, variant.valueDim(), slot.plus(query.token()), query.head());
                        I64 first = partial.plus(channel, Float.BYTES);
                        for (int i = 0; i < out.perRow(); i += 2) {
                            int column = ptx.spread().column(i);
                            query.live()
                                    .and(channel.lessThan(shiftAt - column))
                                    .guard(
                                            "st.global.v2.f32",
                                            first.at((long) column * Float.BYTES),
                                            Ptx.vector(out.row(row).subList(i, i + 2)));
                        }
                        query.live()
                                .and(writesLse)
                                .guard(
                                        "st.global.v2.f32",
                                        partial.at((long) shiftAt * Float.BYTES),
                                        Ptx.vector(
                                                totals.get(row).shift(),
                                                totals.get(row).sum()));
                    }
                });
    }
}
