package io.eyewall.tools.bench;

import io.eyewall.Tensor;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.Heads;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseLayout;
import io.eyewall.tools.cases.Reference;
import java.util.BitSet;
import java.util.OptionalDouble;

/** What a case costs by definition, whatever an engine does. */
record Work(OptionalDouble flops, double cachedBytes) {
    static Work of(Case source, Tensor out) {
        CaseLayout layout = new CaseLayout(source);
        Reference reference = new Reference(source);
        double pairs = 0;
        BitSet seen = new BitSet(); // by place, so that a shared page counts once
        for (int b = 0; b < layout.sequences(); b++) {
            if (source.has("indices")) {
                for (int query = 0; query < layout.queries(b); query++) {
                    for (int key : reference.keys(b, query)) {
                        pairs++;
                        seen.set(Math.toIntExact(layout.keyRow(b, key, 0)));
                    }
                }
                continue;
            }
            long first = reference.position(b, 0);
            long last = first + layout.queries(b) - 1;
            for (long position = first; position <= last; position++) {
                pairs += Math.max(0, reference.keyEnd(b, position) - reference.keyBegin(b, position));
            }
            for (int key = reference.seen(b).begin(), end = reference.seen(b).end(); key < end; key++) {
                seen.set(Math.toIntExact(layout.keyRow(b, key, 0)));
            }
        }
        int dim = source.get("q").shape().getLast().intValue();
        int valueDim = (int) out.shape()[out.shape().length - 1];
        boolean masked = source.custom() != null && source.custom().masks();
        return new Work(
                masked
                        ? OptionalDouble.empty()
                        : OptionalDouble.of((source.has("dout") ? 5 : 2) * pairs * layout.heads() * (dim + valueDim)),
                (double) seen.cardinality()
                        * layout.kvHeads()
                        * new Heads(
                                        out.dtype(),
                                        1,
                                        1,
                                        dim,
                                        valueDim,
                                        source.get("k").holdsRecords()
                                                ? Coding.FLASH_MLA
                                                : source.options().coding())
                                .bytesPerKey());
    }
}
