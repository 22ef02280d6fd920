package io.eyewall.kernels.ptx;

import io.eyewall.internal.plan.WorkTable;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * Makes {@link KeyLists} on the device, with a block of threads for each query. It marks the listed keys in a bitmap and
 * reads that back, which sorts them and drops repeats. A long sequence takes several such windows.
 */
public final class ListKeys {
    public static final Arguments LAYOUT = new Arguments();
    public static final Arguments.LongField TABLE = LAYOUT.newAddress();
    public static final Arguments.LongField INDICES = LAYOUT.newAddress();
    public static final Arguments.IntField TOP_K = LAYOUT.newInt();

    private static final int THREADS = 256;
    private static final int WARPS = THREADS / Ptx.WARP;
    private static final int OWN_WORDS = 4;
    private static final int BITMAP_BYTES = THREADS * OWN_WORDS * Integer.BYTES;
    private static final int WINDOW = BITMAP_BYTES * Byte.SIZE;

    private final Ptx ptx = new Ptx();
    private final I32 ownWords = ptx.shared().plus(ptx.thread().times(OWN_WORDS * Integer.BYTES));

    private ListKeys() {}

    public static Source emit(Target target) {
        ListKeys kernel = new ListKeys();
        Ptx ptx = kernel.ptx;
        ptx.loop(ptx.block(), kernel.header(WorkTable.LISTED_QUERIES), ptx.blocks(), kernel::list);
        return ptx.finish(target, LAYOUT, THREADS, 1, BITMAP_BYTES + WARPS * Integer.BYTES);
    }

    private void list(I32 query) {
        I64 entry = word(header(WorkTable.LISTED_QUERIES + 1).plus(query.times(WorkTable.LISTED_QUERY_WORDS)));
        IntFunction<I32> field = index -> entry.loadInt((long) index * Integer.BYTES);
        I64 start = ptx.i64(
                "mov.b64", Ptx.vector(field.apply(WorkTable.INDICES_AT), field.apply(WorkTable.INDICES_AT + 1)));
        I64 indices = INDICES.get(ptx).plus(ptx.constant(Integer.BYTES), start);
        I64 list =
                word(header(WorkTable.KEY_LISTS).plus(query.times(TOP_K.get(ptx).plus(1))));
        I32 end = field.apply(WorkTable.WINDOW_END);
        I32 count = ptx.constant(0);
        ptx.loop(field.apply(WorkTable.WINDOW_BEGIN), end, ptx.constant(WINDOW), first -> {
            mark(indices, first, end.minus(first).min(WINDOW));
            List<I32> words = Stream.generate(ptx::newI32).limit(OWN_WORDS).toList();
            ptx.op("ld.shared.v4.b32", Ptx.vector(words), ownWords.at(0));
            I32 next = reserve(
                    words.stream()
                            .map(bits -> ptx.i32("popc.b32", bits))
                            .reduce(I32::plus)
                            .orElseThrow(),
                    count);
            for (int i = 0; i < OWN_WORDS; i++) {
                I32 bits = words.get(i);
                I32 firstKey = first.plus(ptx.thread().times(OWN_WORDS).plus(i).times(Integer.SIZE));
                ptx.repeatInLanes(() -> bits.is(0).not(), () -> {
                    ptx.op(
                            "st.global.b32",
                            list.plus(next, Integer.BYTES).at(Integer.BYTES),
                            firstKey.plus(ptx.i32("popc.b32", bits.xor(bits.plus(-1))))
                                    .plus(-1));
                    next.set(next.plus(1));
                    bits.set(ptx.i32("and.b32", bits, bits.plus(-1)));
                });
            }
            ptx.syncWarp();
        });
        ptx.thread().is(0).guard("st.global.b32", list.at(0), count);
    }

    private void mark(I64 indices, I32 first, I32 size) {
        ptx.op("st.shared.v4.b32", ownWords.at(0), Ptx.vector(Collections.nCopies(OWN_WORDS, ptx.constant(0))));
        ptx.syncBlock();
        I32 topK = TOP_K.get(ptx);
        ptx.loop(0, topK, THREADS, turn -> {
            I32 bit = indices.plus(turn.plus(ptx.thread()).min(topK.plus(-1)), Integer.BYTES)
                    .loadInt(0)
                    .minus(first);
            ptx.pred("setp.lt.u32", bit, size)
                    .guard(
                            "red.shared.or.b32",
                            ptx.shared()
                                    .plus(bit.over(Integer.SIZE).times(Integer.BYTES))
                                    .at(0),
                            ptx.i32("shl.b32", ptx.constant(1), bit.modulo(Integer.SIZE)));
        });
        ptx.syncBlock();
    }

    /** Where the thread's {@code own} keys go, after {@code count} and those of earlier threads. Adds the block's to {@code count}. */
    private I32 reserve(I32 own, I32 count) {
        I32 inWarp = own;
        for (int lanes = 1; lanes < Ptx.WARP; lanes *= 2) {
            inWarp = ptx.lane()
                    .lessThan(lanes)
                    .select(inWarp, inWarp.plus(ptx.i32("shfl.sync.up.b32", inWarp, lanes, 0, -1)));
        }
        ptx.lane()
                .is(Ptx.WARP - 1)
                .guard(
                        "st.shared.b32",
                        ptx.shared().plus(ptx.warp().times(Integer.BYTES)).at(BITMAP_BYTES),
                        inWarp);
        ptx.syncBlock();
        I32 next = count.plus(inWarp).minus(own);
        for (int warp = 0; warp < WARPS; warp++) {
            I32 total = ptx.i32("ld.shared.b32", ptx.shared().at(BITMAP_BYTES + (long) warp * Integer.BYTES));
            next = ptx.warp().greaterThan(warp).select(next.plus(total), next);
            count.set(count.plus(total));
        }
        return next;
    }

    private I32 header(int index) {
        return TABLE.get(ptx).loadInt((long) index * Integer.BYTES);
    }

    private I64 word(I32 index) {
        return TABLE.get(ptx).plus(index, Integer.BYTES);
    }
}
