package io.eyewall.internal.tornado;

import static uk.ac.manchester.tornado.api.common.TaskPackage.createPackage;

import io.eyewall.internal.engine.Probe;
import io.eyewall.internal.memory.Storage;
import io.eyewall.kernels.tornado.ProbeTasks;
import java.lang.foreign.MemorySegment;
import uk.ac.manchester.tornado.api.KernelContext;

/** A device's ceilings, by {@link ProbeTasks}. */
final class Probes {
    private static final int GROUP = 128;
    private static final int GROUPS_A_PROCESSOR = 16;
    private static final int TURNS = 4096;

    private Probes() {}

    static Probe copy(Queue queue) {
        int words = Probe.COPY_BYTES / 2 / Long.BYTES; // half, as a small device's buffers may hold no more
        return probe(queue, true, words, words / ProbeTasks.WORDS_A_THREAD, 2.0 * words * Long.BYTES);
    }

    /** In F32, as not every back end has anything faster. */
    static Probe products(Queue queue) {
        int threads = queue.accelerator.processors() * GROUPS_A_PROCESSOR * GROUP;
        return probe(queue, false, threads, threads, 2.0 * threads * ProbeTasks.CHAINS * TURNS);
    }

    private static Probe probe(Queue queue, boolean copies, long words, int threads, double amount) {
        Buffers buffers = new Buffers(queue, Buffers.HEADER, () -> {});
        JavaKernels kernels = new JavaKernels(buffers);
        Storage source = buffers.allocate(words * Long.BYTES);
        Storage target = buffers.allocate(words * Long.BYTES);
        source.write(0, MemorySegment.ofArray(new long[] {TURNS}));
        long from = source.address(0, 0);
        long to = target.address(0, 0);
        return new Probe(
                amount,
                () -> kernels.launch(
                        threads,
                        GROUP,
                        on -> copies
                                ? createPackage(
                                        CompiledTask.ID,
                                        ProbeTasks::copy,
                                        new KernelContext(),
                                        on.words(from),
                                        on.words(to),
                                        GROUP)
                                : createPackage(
                                        CompiledTask.ID,
                                        ProbeTasks::multiplyAdd,
                                        new KernelContext(),
                                        on.words(from),
                                        on.words(to))),
                () -> {
                    source.close();
                    target.close();
                    kernels.close();
                });
    }
}
