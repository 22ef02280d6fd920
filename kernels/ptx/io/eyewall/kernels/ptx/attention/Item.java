package io.eyewall.kernels.ptx.attention;

import static io.eyewall.internal.plan.WorkTable.BLOCKS;
import static io.eyewall.internal.plan.WorkTable.BLOCK_LIST;
import static io.eyewall.internal.plan.WorkTable.FIRST_HEAD;
import static io.eyewall.internal.plan.WorkTable.HEADS;
import static io.eyewall.internal.plan.WorkTable.ITEM_WORDS;
import static io.eyewall.internal.plan.WorkTable.KEY_BEGIN;
import static io.eyewall.internal.plan.WorkTable.KEY_END;
import static io.eyewall.internal.plan.WorkTable.KEY_LIST;
import static io.eyewall.internal.plan.WorkTable.KEY_OUTER;
import static io.eyewall.internal.plan.WorkTable.KEY_ROW;
import static io.eyewall.internal.plan.WorkTable.KV_HEAD;
import static io.eyewall.internal.plan.WorkTable.POSITION;
import static io.eyewall.internal.plan.WorkTable.QUERY_OUTER;
import static io.eyewall.internal.plan.WorkTable.QUERY_ROW;
import static io.eyewall.internal.plan.WorkTable.TOKENS;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.PACK;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.SECTION;
import static io.eyewall.kernels.ptx.attention.AttentionArguments.word;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.F32;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.emit.I64;
import io.eyewall.kernels.ptx.emit.Pred;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.tile.AsyncCopy;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;

/**
 * A work item on the device, and where its queries and keys are. A field is loaded wherever it is asked for, which keeps
 * rarely used ones out of the main loop's registers.
 */
public record Item(Ptx ptx, Variant variant, IntFunction<I32> fields) {
    public static final int BYTES = ITEM_WORDS * Integer.BYTES;

    /** A row of the tile. One that is not {@code live} is never written, and its token and head are a live row's. */
    public record Query(I32 token, I32 head, Pred live) {}

    /** A block of keys, and with a mask whether to evaluate it there. */
    public record Block(I32 firstKey, Pred partial) {}

    /** Where a key is on the first two axes of K and V. */
    public record Place(I32 outer, I32 row) {}

    /** How many items this launch has. */
    public static I32 count(Ptx ptx) {
        return word(ptx, SECTION.get(ptx)).loadInt(0);
    }

    public static I64 address(Ptx ptx, I32 index) {
        return word(ptx, word(ptx, SECTION.get(ptx)).loadInt(Integer.BYTES)).plus(index, BYTES);
    }

    /** Shares the launch's items among the grid's blocks, whatever its size. */
    public static void forEach(Ptx ptx, Variant variant, Consumer<Item> work) {
        ptx.loop(ptx.block(), count(ptx), ptx.blocks(), index -> {
            I64 address = address(ptx, index);
            work.accept(new Item(ptx, variant, field -> address.loadInt((long) field * Integer.BYTES)));
        });
    }

    public static Item inShared(Ptx ptx, Variant variant, I32 address) {
        return new Item(ptx, variant, field -> ptx.i32("ld.shared.b32", address.at((long) field * Integer.BYTES)));
    }

    /** In sparse attention the item's keys end where its list does, which planning could not know. */
    public I32 get(int field) {
        if (variant.sparse() && field == KEY_END) {
            return fields.apply(KEY_END).min(word(ptx, get(KEY_LIST)).loadInt(0));
        }
        if (variant.sparse() && field == BLOCKS) {
            int keys = variant.tile().keys();
            return get(KEY_END).minus(get(KEY_BEGIN)).max(0).plus(keys - 1).over(keys);
        }
        return fields.apply(field);
    }

    /** Where the item's key stands in its sequence, which differs only in sparse attention. */
    public I32 position(I32 key) {
        return variant.sparse()
                ? word(ptx, get(KEY_LIST).plus(key.plus(1).min(get(KEY_END)))).loadInt(0)
                : key;
    }

    public Query query(I32 tileRow) {
        I32 pack = PACK.get(ptx);
        I32 token = tileRow.over(pack);
        I32 member = tileRow.minus(token.times(pack));
        return new Query(
                token.min(get(TOKENS).plus(-1)),
                get(FIRST_HEAD).plus(member.min(get(HEADS).plus(-1))),
                token.lessThan(get(TOKENS)).and(member.lessThan(get(HEADS))));
    }

    /** Where a query's row is in a tensor shaped like q. */
    public I64 locate(Arguments.RowsField tensor, Query query) {
        return tensor.at(ptx, get(QUERY_OUTER), get(QUERY_ROW).plus(query.token), query.head);
    }

    /** What centring took from a query's products. */
    public F32 shift(Query query) {
        F32 shift = ptx.constant(0f);
        ptx.branch(
                AttentionArguments.SHIFTS.address().get(ptx).isPresent(),
                () -> shift.set(locate(AttentionArguments.SHIFTS, query).load(DType.F32, 0)));
        return shift;
    }

    public AsyncCopy.Row queryRow(Arguments.RowsField tensor, I32 tileRow) {
        Query query = query(tileRow);
        return new AsyncCopy.Row(locate(tensor, query), query.live);
    }

    /** Gives the item's {@code n}th block. */
    public Function<I32, Block> blocks() {
        return blocks(variant.alibi() && !variant.sparse());
    }

    /** The same blocks by position, even under ALiBi, which takes fewer registers. */
    public Function<I32, Block> blocksInOrder() {
        return blocks(false);
    }

    private Function<I32, Block> blocks(boolean reordered) {
        if (variant.mask() == null || variant.sparse()) {
            I32 begin = get(KEY_BEGIN);
            UnaryOperator<I32> order = reordered ? nearestFirst() : UnaryOperator.identity();
            return n ->
                    new Block(begin.plus(order.apply(n).times(variant.tile().keys())), ptx.constant(variant.sparse()));
        }
        I32 list = get(BLOCK_LIST);
        return n -> {
            I32 entry = word(ptx, list.plus(n)).loadInt(0);
            return new Block(entry.shiftRight(1), entry.and(1).is(1));
        };
    }

    /**
     * ALiBi's scores fall with distance. Taken in order, each block up to the queries' own would raise the rows' maxima and
     * cost a rescale. So this walks back from that block, and then takes those after it.
     */
    private UnaryOperator<I32> nearestFirst() {
        I32 nearest = get(POSITION)
                .plus(get(TOKENS).plus(-1))
                .minus(get(KEY_BEGIN))
                .max(0)
                .over(variant.tile().keys())
                .min(get(BLOCKS).plus(-1));
        return n -> nearest.lessThan(n).select(n, nearest.minus(n));
    }

    /** Gives the place of a key. The page table is read only where {@code wanted} holds. */
    public BiFunction<I32, Pred, Place> places() {
        I32 outer = get(KEY_OUTER);
        if (!variant.isPaged()) {
            I32 firstRow = get(KEY_ROW);
            return (key, _) -> new Place(outer, firstRow.plus(key));
        }
        return (key, wanted) -> {
            I32 page = ptx.constant(0);
            wanted.guard(
                    "ld.global.nc.b32",
                    page,
                    word(ptx, outer.plus(key.over(variant.pageSize()))).at(0));
            return new Place(page, key.modulo(variant.pageSize()));
        };
    }

    /** Gives a key's row in each of {@code tensors}. Keys past the end are not live, and point at the last one. */
    public Function<I32, List<AsyncCopy.Row>> keyRows(List<Arguments.RowsField> tensors, boolean narrowStrides) {
        I32 end = get(KEY_END);
        I32 head = get(KV_HEAD);
        BiFunction<I32, Pred, Place> places = places();
        return key -> {
            Place place = places.apply(position(key.min(end.plus(-1))), ptx.constant(true));
            List<AsyncCopy.Row> rows = new ArrayList<>();
            for (Arguments.RowsField tensor : tensors) {
                I64 first = tensor.at(ptx, place.outer, ptx.constant(0), head);
                I64 stride = tensor.rowStride().get(ptx);
                rows.add(new AsyncCopy.Row(
                        narrowStrides ? first.plus(place.row, stride.low()) : first.plus(place.row, stride),
                        key.lessThan(end)));
            }
            return rows;
        };
    }
}
