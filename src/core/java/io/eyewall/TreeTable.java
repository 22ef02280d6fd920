package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static java.util.Objects.requireNonNull;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.cache.Reservation;
import io.eyewall.internal.cache.Tree;
import io.eyewall.internal.problem.Visibility;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A step's trees on the device, and the mask that looks them up. It moves only to grow, so that a replay finds it again. */
final class TreeTable implements AutoCloseable {
    // Its rows. The first two have a column for each sequence, and the others one for each new token.
    private static final int START = 0;
    private static final int FIRST_ROW = 1;
    private static final int DEPTH = 2;
    private static final int ENTRY = 3;
    private static final int EXIT = 4;
    private static final int ROWS = 5;

    private static final int LEAST_COLUMNS = 256;

    private final Device device;
    private @Nullable Tensor table;

    TreeTable(Device device) {
        this.device = device;
    }

    void load(Reservation reservation, List<Tree> trees) {
        int needed = Math.max(trees.size(), trees.stream().mapToInt(Tree::size).sum());
        if (table == null || table.shape()[1] < needed) {
            Tensor larger = device.allocate(DType.I32, ROWS, Math.max(LEAST_COLUMNS, 2L * needed));
            larger.lifetime().moveTo(null); // it goes with the cache, whichever scope keeps that
            close();
            table = larger;
        }
        int columns = (int) table.shape()[1];
        int[] words = new int[ROWS * columns];
        for (int b = 0, row = 0; b < trees.size(); b++) {
            Tree tree = trees.get(b);
            words[START * columns + b] = reservation.start(b);
            words[FIRST_ROW * columns + b] = row;
            for (int token = 0; token < tree.size(); token++, row++) {
                words[DEPTH * columns + row] = tree.depth(token);
                words[ENTRY * columns + row] = tree.entry(token);
                words[EXIT * columns + row] = tree.exit(token);
            }
        }
        table.copyFrom(MemorySegment.ofArray(words));
    }

    /** The same attention, where a new token stands at its depth and of the others sees only its ancestors. */
    Options applyTo(Options options, int leading) {
        require(
                options.slopes() == null && options.numbers().offset() == null,
                "trees take no ALiBi or query offset: a score function sees their positions");
        Cell slots = Cell.ANY;
        Index start = at(START, slots.batch());
        Index query = at(FIRST_ROW, slots.batch()).plus(slots.row());
        Index key = at(FIRST_ROW, slots.batch()).plus(slots.key()).minus(start);
        Condition isOld = slots.key().lessThan(start);
        Condition isAncestor =
                at(ENTRY, key).atMost(at(ENTRY, query)).and(at(ENTRY, query).lessThan(at(EXIT, key)));
        Cell positions = new Cell(start.plus(at(DEPTH, query)), isOld.select(slots.key(), start.plus(at(DEPTH, key))));
        int left = Math.min(options.numbers().left(), Sizes.MAX_EXTENT);
        Mask mask = cell -> left == Visibility.OPEN
                ? isOld.or(isAncestor)
                : isOld.or(isAncestor)
                        .and(cell.query()
                                .minus(left)
                                .atMost(cell.key())
                                .or(cell.key().lessThan(leading)));
        return options.with(options.variants().and(mask, positions));
    }

    @Override
    public void close() {
        if (table != null) {
            table.lifetime().end();
        }
    }

    private Index at(int row, Index column) {
        return Index.at(requireNonNull(table), Index.of(row), column);
    }
}
