package io.eyewall.internal.cache;

import io.eyewall.internal.problem.Layout;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Position;
import io.eyewall.internal.problem.Span;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** A step in one group, as kernels see it. It stays as it is when one of the step's sequences is closed. */
public record Placement(Layout layout) {
    public static Placement of(Reservation reservation, int group, int pageSize) {
        List<PageList> lists = reservation.accounts().stream()
                .map(account -> account.lists().get(group))
                .toList();
        int[] pages = new int[lists.stream().mapToInt(PageList::pageCount).sum()];
        List<Span> spans = new ArrayList<>();
        int firstPage = 0;
        int firstRow = 0;
        for (int i = 0; i < lists.size(); i++) {
            PageList list = lists.get(i);
            spans.add(new Span(0, firstRow, reservation.tokens(i), firstPage, 0, list.length()));
            list.copyPagesTo(pages, firstPage);
            firstPage += list.pageCount();
            firstRow += reservation.tokens(i);
        }
        return new Placement(new Layout(spans, pageSize, pages));
    }

    /** Each new token, from its row of the step's tensors to its slot. */
    public List<Move> appends(List<Position> positions, IntUnaryOperator centreOfSequence) {
        List<Move> moves = new ArrayList<>();
        for (int b = 0; b < layout.spans().size(); b++) {
            Span span = layout.spans().get(b);
            int centre = centreOfSequence.applyAsInt(b);
            for (int token = 0; token < span.queries(); token++) {
                int row = span.queryRow() + token;
                moves.add(new Move(0, row, page(span, token), slot(span, token), positions.get(row), centre));
            }
        }
        return moves;
    }

    /**
     * What brings the tokens of each sequence's path to the front of its new ones. The moves of a round may run at once, as
     * each waits for the round after the one that vacates its slot.
     */
    public List<List<Move>> compaction(List<int[]> paths) {
        List<List<Move>> rounds = new ArrayList<>();
        for (int i = 0; i < paths.size(); i++) {
            Span span = layout.spans().get(i);
            int[] path = paths.get(i);
            int[] vacated = new int[span.queries()];
            for (int to : IntStream.range(0, path.length)
                    .filter(depth -> path[depth] != depth)
                    .toArray()) {
                int from = path[to];
                if (vacated[to] == rounds.size()) {
                    rounds.add(new ArrayList<>());
                }
                rounds.get(vacated[to])
                        .add(new Move(page(span, from), slot(span, from), page(span, to), slot(span, to)));
                vacated[from] = vacated[to] + 1;
            }
        }
        return rounds;
    }

    private int page(Span span, int token) {
        return layout.outerOf(span.keyOuter(), span.keys() - span.queries() + token);
    }

    private int slot(Span span, int token) {
        return layout.rowOf(span.keyRow(), span.keys() - span.queries() + token);
    }
}
