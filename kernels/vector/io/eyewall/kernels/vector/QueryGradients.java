package io.eyewall.kernels.vector;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import io.eyewall.internal.memory.HostStorage;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.plan.GradientItem;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Span;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The F32 sums of dq, which all threads add to when the keys' side runs alone. */
public final class QueryGradients implements AutoCloseable {
    /** A prime, so that blocks of any size spread over them. */
    private static final int LOCKS = 251;

    private final int channels;

    /**
     * Where each sequence starts among a head's queries, and last how many those are. {@link RowStatistics} pads each to whole
     * chunks, which for short sequences would multiply this memory.
     */
    private final long[] starts;

    private final HostStorage sums;
    private final Object[] locks = Stream.generate(Object::new).limit(LOCKS).toArray();

    public QueryGradients(Problem problem) {
        channels = problem.heads().dim();
        starts = LongStream.concat(
                        LongStream.of(0), problem.layout().spans().stream().mapToLong(Span::queries))
                .toArray();
        Arrays.parallelPrefix(starts, Long::sum);
        sums = HostStorage.allocate(
                "cpu", starts[starts.length - 1] * problem.heads().query() * channels * Float.BYTES);
    }

    public void clear(GradientItem chunk) {
        of(chunk, chunk.head(), chunk.first(), chunk.count()).fill((byte) 0);
    }

    /**
     * Adds {@code terms[query, channel]} to a block of queries. A head's blocks are either the same or disjoint, so the first
     * query picks the lock.
     */
    void add(GradientItem item, int head, int first, int count, float[] terms, float[] scratch) {
        MemorySegment block = of(item, head, first, count);
        int floats = count * channels;
        synchronized (locks[Math.floorMod(index(item, head, first), LOCKS)]) {
            MemorySegment.copy(block, JAVA_FLOAT, 0, scratch, 0, floats);
            for (int i = 0; i < floats; i++) {
                scratch[i] += terms[i];
            }
            MemorySegment.copy(scratch, 0, block, JAVA_FLOAT, 0, floats);
        }
    }

    public void write(GradientItem chunk, Rows dq) {
        RowCopier copier = new RowCopier();
        float[] row = new float[channels];
        for (int query = chunk.first(); query < chunk.first() + chunk.count(); query++) {
            MemorySegment.copy(of(chunk, chunk.head(), query, 1), JAVA_FLOAT, 0, row, 0, channels);
            copier.write(row, dq, chunk.span().queryOuter(), chunk.span().queryRow() + query, chunk.head());
        }
    }

    private MemorySegment of(GradientItem item, int head, int first, int count) {
        long rowBytes = (long) channels * Float.BYTES;
        return sums.segment().asSlice(index(item, head, first) * rowBytes, count * rowBytes);
    }

    private long index(GradientItem item, int head, int query) {
        return head * starts[starts.length - 1] + starts[item.sequence()] + query;
    }

    @Override
    public void close() {
        sums.close();
    }
}
