package io.eyewall.internal.plan;

import static io.eyewall.internal.Checks.require;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.Centring;
import io.eyewall.internal.problem.Centring.Place;
import io.eyewall.internal.problem.Layout;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Position;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Span;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Where a call's visible keys go when they are quantised first: into pages of their own.
 *
 * @param layout the same sequences, over those pages
 * @param leaders for each sequence, the one whose centre it has: the first of those that are linked by shared pages
 */
public record Gather(Layout layout, int pages, List<Move> moves, List<Integer> leaders) {
    private static final int MAX_TOKENS = 1 << 24;
    private static final int PAGE_SIZE = 64;

    /** For a cache format. Paged keys keep their page numbers, so that shared pages stay shared, unless no sequence may depend on another. */
    public static Gather ofRows(Problem problem, int sourcePages) {
        Layout source = problem.layout();
        if (!source.isPaged() || problem.splitting().batchInvariant()) {
            return intoNewPages(problem, PAGE_SIZE);
        }
        requireFew((long) sourcePages * source.pageSize());
        int size = source.pageSize();
        BitSet seen = new BitSet();
        int[] readers = new int[sourcePages];
        Arrays.fill(readers, -1);
        int[] links = IntStream.range(0, source.spans().size()).toArray();
        for (int b = 0; b < links.length; b++) {
            Span span = source.spans().get(b);
            for (int key = problem.firstVisible(span), end = problem.endOfVisible(span); key < end; key++) {
                int page = source.outerOf(span.keyOuter(), key);
                seen.set(page * size + key % size);
                if (readers[page] >= 0 && readers[page] != b) {
                    link(links, readers[page], b);
                }
                readers[page] = b;
            }
        }
        List<Integer> leaders =
                IntStream.range(0, links.length).mapToObj(b -> leader(links, b)).toList();
        Position none = new Position(0);
        return new Gather(
                source,
                sourcePages,
                seen.stream()
                        .mapToObj(i ->
                                new Move(i / size, i % size, i / size, i % size, none, leaders.get(readers[i / size])))
                        .toList(),
                leaders);
    }

    /** {@code problem} is the one that this was made for. */
    public Centring centring(Problem problem) {
        Layout source = problem.layout();
        List<Centring.Sample> samples = new ArrayList<>();
        List<Centring.Query> queries = new ArrayList<>();
        for (int b = 0; b < leaders.size(); b++) {
            Span span = source.spans().get(b);
            int begin = problem.firstVisible(span);
            int visible = problem.endOfVisible(span) - begin;
            if (leaders.get(b) == b && visible > 0) {
                samples.add(Centring.Sample.of(
                        b,
                        visible,
                        i -> new Place(
                                source.outerOf(span.keyOuter(), begin + i), source.rowOf(span.keyRow(), begin + i))));
            }
            for (int i = 0; i < span.queries(); i++) {
                queries.add(new Centring.Query(leaders.get(b), new Place(span.queryOuter(), span.queryRow() + i)));
            }
        }
        return new Centring(new BitSet(), samples, queries);
    }

    /** For FP8 attention: a page is a block of one sequence. */
    public static Gather ofBlocks(Problem problem) {
        return intoNewPages(problem, Coding.BLOCK);
    }

    /** The queries in blocks, each going to the place that it comes from. */
    public static List<Move> queryBlocks(Layout layout) {
        requireFew(layout.spans().stream()
                .mapToLong(span -> Sizes.roundUp(span.queries(), Coding.BLOCK))
                .sum());
        List<Move> moves = new ArrayList<>();
        for (int b = 0; b < layout.spans().size(); b++) {
            Span span = layout.spans().get(b);
            for (int i = 0; i < Sizes.roundUp(span.queries(), Coding.BLOCK); i++) {
                int outer = i < span.queries() ? span.queryOuter() : Moves.NOWHERE;
                int row = i < span.queries() ? span.queryRow() + i : 0;
                moves.add(new Move(outer, row, outer, row, new Position(i), b));
            }
        }
        return moves;
    }

    /** Slots of a page that no query sees get zeros, as their sources may hold anything or not exist. */
    private static Gather intoNewPages(Problem problem, int pageSize) {
        Layout source = problem.layout();
        requireFew(source.spans().stream()
                .mapToLong(span -> Sizes.roundUp(span.keys(), pageSize))
                .sum());
        List<Span> spans = new ArrayList<>();
        // The first page is all zeros, for kernels that read one block even for a sequence with no keys.
        List<Move> moves = new ArrayList<>(IntStream.range(0, pageSize)
                .mapToObj(row -> new Move(Moves.NOWHERE, 0, 0, row))
                .toList());
        IntStream.Builder table = IntStream.builder();
        int entries = 0;
        for (Span span : source.spans()) {
            int begin = problem.firstVisible(span);
            int end = problem.endOfVisible(span);
            int sequence = spans.size();
            spans.add(new Span(span.queryOuter(), span.queryRow(), span.queries(), entries, 0, span.keys()));
            for (int first = 0; first < span.keys(); first += pageSize, entries++) {
                int page = Math.max(first, begin) < Math.min(first + pageSize, end)
                        ? moves.size() / pageSize
                        : Moves.NOWHERE;
                table.add(page);
                for (int key = first; page != Moves.NOWHERE && key < first + pageSize; key++) {
                    boolean visible = begin <= key && key < end;
                    moves.add(new Move(
                            visible ? source.outerOf(span.keyOuter(), key) : Moves.NOWHERE,
                            visible ? source.rowOf(span.keyRow(), key) : 0,
                            page,
                            key - first,
                            new Position(key),
                            sequence));
                }
            }
        }
        return new Gather(
                new Layout(spans, pageSize, table.build().toArray()),
                moves.size() / pageSize,
                moves,
                IntStream.range(0, spans.size()).boxed().toList());
    }

    private static void link(int[] links, int a, int b) {
        int first = leader(links, a);
        int second = leader(links, b);
        links[Math.max(first, second)] = Math.min(first, second);
    }

    private static int leader(int[] links, int sequence) {
        while (links[links[sequence]] != links[sequence]) {
            links[sequence] = links[links[sequence]];
        }
        return links[sequence];
    }

    private static void requireFew(long tokens) {
        require(
                tokens <= MAX_TOKENS,
                "this call would quantise %,d tokens, padding included, and the limit is %,d: divide the batch",
                tokens,
                MAX_TOKENS);
    }
}
