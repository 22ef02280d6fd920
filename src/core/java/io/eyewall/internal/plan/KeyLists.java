package io.eyewall.internal.plan;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.util.Objects.requireNonNull;

import io.eyewall.internal.problem.Indices;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Span;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;

/**
 * What sparse attention makes of a query's indices before it reads any key: the positions that are listed and inside its
 * window, each once and in ascending order. This is for indices in host memory.
 */
public final class KeyLists {
    private KeyLists() {}

    public static int[] of(Problem problem, int sequence, int query) {
        Indices indices = requireNonNull(problem.indices());
        Span span = problem.layout().spans().get(sequence);
        int begin = problem.scoring().visibility().keyBegin(span, query);
        int end = problem.scoring().visibility().keyEnd(span, query);
        MemorySegment memory = indices.view().storage().segment();
        long first = indices.view().offset() + indices.start(sequence, span, query);
        BitSet listed = new BitSet();
        for (int i = 0; i < indices.topK(); i++) {
            int key = memory.getAtIndex(JAVA_INT_UNALIGNED, first + i);
            if (begin <= key && key < end) {
                listed.set(key);
            }
        }
        return listed.stream().toArray();
    }
}
