package io.eyewall.internal.engine;

import io.eyewall.DType;
import io.eyewall.Kernels;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.RowPairs;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.GradientSchedule;
import io.eyewall.internal.plan.GradientTiling;
import io.eyewall.internal.plan.Tiling;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Pages;
import io.eyewall.internal.problem.Partial;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Totals;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;

/** The host side of one open device. Its caller has checked every argument, and makes one call at a time. */
public interface Engine extends AutoCloseable {
    Kernels kernels();

    /** Uninitialised memory. */
    Storage allocate(long bytes);

    Storage wrap(MemorySegment segment);

    /** The keys and values of a cache, {@code [layers * pages, pageSize, heads, dim]}, to stay on the device. */
    default Pages allocatePages(CacheShape shape) {
        return shape.allocate(this::allocate);
    }

    /** Whether its kernels need a cache's rows {@linkplain CacheShape#inQuads padded}. */
    default boolean readsQuads() {
        return false;
    }

    /** Whether each call copies the tensors whose address the user has, which a recording would miss. */
    default boolean mirrorsHostMemory() {
        return false;
    }

    Tiling tiling(Problem problem);

    /** Whether this problem, whose rows are aligned, runs on a matrix unit that could not read any others. */
    default boolean needsAlignedRows(Problem problem) {
        return false;
    }

    /** How keys and values must be stored for this problem to run in FP8. */
    default Coding fp8Coding(Problem problem) {
        return Coding.FP8_BLOCKS;
    }

    /** Between contiguous tensors, one of a float type and one of a {@code Minifloat}. */
    default void convert(View from, View to) {
        RowPairs.forEach(from, to, this::copy);
    }

    /** Between {@link RowPairs} that do not overlap, of one type or of two float types. */
    void copy(Rows from, Rows to);

    /** The channel whose code its kernels keep at this place in a quantised row. */
    default int channelAt(Heads heads, int place) {
        return place;
    }

    Runner newRunner();

    Mover newMover();

    Centrer newCentrer();

    GradientTiling gradientTiling(Problem problem, Totals totals, boolean deterministic);

    GradientRunner newGradientRunner(GradientSchedule schedule);

    /** Adds rows of a float type, of at most MLA's size, to F32 ones. */
    void add(Rows term, Rows total);

    /** Joins from two to {@link Partial#MOST_MERGED} results over disjoint keys. Of 16-bit types, all have at most one. */
    void merge(List<Partial> parts, Partial into);

    /** Captures the launches that {@code body} makes, without running them. Empty if this engine cannot. */
    default Optional<Recording> record(Runnable body) {
        return Optional.empty();
    }

    /** The time of each of {@code repeats} runs of {@code call}. */
    List<Millis> time(Runnable call, int repeats);

    Probe copyProbe();

    /** Products on the fastest unit that this engine has for the type. */
    Probe productProbe(DType dtype);

    /** Waits for all work launched so far. */
    default void synchronize() {}

    /** The driver's handle of the stream that work is launched on, if launches are asynchronous. */
    default OptionalLong stream() {
        return OptionalLong.empty();
    }

    /** Empty unless its tensors are memory that other CUDA code can reach. */
    default Optional<SideStream> newSideStream() {
        return Optional.empty();
    }

    int compilations();

    /** The memory that it holds now. */
    long bytes();

    /** Has {@code listener} hear the text of each kernel that the engine itself writes from now on. */
    default void reportKernels(Consumer<String> listener) {}

    @Override
    void close();

    /** The time that one call took its kernels, and its thread. */
    record Millis(double device, double wall) {}

    /** Launches that can be repeated at the cost of one. */
    interface Recording extends AutoCloseable {
        void launch();

        @Override
        default void close() {}
    }
}
