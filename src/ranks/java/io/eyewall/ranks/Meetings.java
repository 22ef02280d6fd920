package io.eyewall.ranks;

import io.eyewall.internal.problem.Span;
import io.eyewall.internal.problem.Visibility;
import io.eyewall.ranks.Piece.Strip;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Which of one rank's keys another's queries see. Both work that out alike, so their messages pair up. */
final class Meetings {
    private Meetings() {}

    /** The keys of a run that some queries can see, which alone travel. */
    record Meeting(Range run, Range seen, List<Strip> strips) {}

    /** Queries that see none of their own rank's keys meet no keys there, so that each has a result and its sink. */
    static List<Meeting> of(Whole whole, int queryRank, int keyRank) {
        List<Meeting> meetings = new ArrayList<>();
        for (Range run : whole.runs) {
            List<Range> queries = whole.queries.parts(run.from(), queryRank);
            List<Range> met = new ArrayList<>();
            List<Meeting> byPart = new ArrayList<>();
            for (Range part : whole.keys.parts(run.from(), keyRank)) {
                List<Range> seeing = queries.stream()
                        .filter(some -> !seen(whole, run, some, part).isEmpty())
                        .toList();
                met.addAll(seeing);
                seeing.stream()
                        .map(some -> seen(whole, run, some, part))
                        .reduce(Range::with)
                        .ifPresent(seen -> byPart.add(new Meeting(run, seen, strips(whole, run, seeing))));
            }
            if (!met.isEmpty() && mayJoinParts(whole, run)) {
                Range keys = Division.joined(byPart.stream().map(Meeting::seen).toList());
                Range seeing =
                        Division.joined(queries.stream().filter(met::contains).toList());
                meetings.add(new Meeting(run, keys, strips(whole, run, List.of(seeing))));
            } else {
                meetings.addAll(byPart);
            }
            List<Range> unmet =
                    queries.stream().filter(some -> !met.contains(some)).toList();
            if (queryRank == keyRank && !unmet.isEmpty()) {
                meetings.add(new Meeting(run, Range.NONE, strips(whole, run, unmet)));
            }
        }
        return meetings;
    }

    /**
     * Whether no score changes when each late part moves up to its early one, which makes a turn one launch. That holds if every query sees all keys,
     * or all up to the one of its own index, which is on its rank.
     */
    private static boolean mayJoinParts(Whole whole, Range run) {
        Visibility visibility = whole.problem.scoring().visibility();
        Span span = whole.span(run);
        boolean endsAtOwnKey = span.queries() == span.keys() && visibility.highest(visibility.position(span, 0)) == 0;
        return !whole.problem.readsPositions()
                && visibility.left() == Visibility.OPEN
                && (visibility.right() == Visibility.OPEN || endsAtOwnKey);
    }

    private static Range seen(Whole whole, Range run, Range queries, Range keys) {
        Visibility visibility = whole.problem.scoring().visibility();
        Span span = whole.span(run);
        return new Range(visibility.keyBegin(span, queries.from()), visibility.keyEnd(span, queries.to() - 1))
                .within(keys);
    }

    /** Dropout's hash can start at a later query for only one head at a time. */
    private static List<Strip> strips(Whole whole, Range run, List<Range> queries) {
        int together = whole.dropsOut() ? 1 : whole.heads.query();
        return queries.stream()
                .flatMap(tokens -> IntStream.range(0, whole.heads.query() / together)
                        .mapToObj(i -> new Strip(run, tokens, new Range(i * together, (i + 1) * together))))
                .toList();
    }
}
