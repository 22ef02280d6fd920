package io.eyewall.internal.tornado;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.eyewall.DeviceException;
import io.eyewall.kernels.ptx.emit.Arguments;
import io.eyewall.kernels.ptx.emit.Ptx;
import io.eyewall.kernels.ptx.emit.Source;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import uk.ac.manchester.tornado.api.AccessorParameters;
import uk.ac.manchester.tornado.api.common.Access;

/** An emitted kernel as a prebuilt task. Buffers' handles are scalars to it, so any tensor fits. */
final class PrebuiltKernel implements AutoCloseable {
    private final Buffers buffers;
    private final Receipts receipts;
    private final Source source;
    private final CompiledTask task;

    /** What each parameter was last set to, once it has run. */
    private final long[] current;

    private boolean hasRun;

    PrebuiltKernel(Buffers buffers, Receipts receipts, Source source, String flags) {
        this.buffers = buffers;
        this.receipts = receipts;
        this.source = source;
        current = new long
                [1
                        + source.parameters().stream()
                                .mapToInt(place -> place.isAddress() ? 2 : 1)
                                .sum()];
        AccessorParameters standIns = new AccessorParameters(1);
        standIns.set(0, 0L, Access.READ_ONLY);
        try {
            Path file = Files.createTempFile("eyewall", ".cl"); // which only the user can open
            try {
                Files.writeString(file, source.text());
                task = CompiledTask.of(
                        buffers.queue.accelerator,
                        source.threads(),
                        flags,
                        graph -> graph.prebuiltTask(CompiledTask.ID, Ptx.ENTRY, file.toString(), standIns));
            } finally {
                Files.delete(file);
            }
        } catch (IOException e) {
            throw new DeviceException("cannot write a kernel to the temporary folder: " + e, e);
        }
    }

    /** The values that it takes from a block of arguments. */
    long[] values(MemorySegment arguments) {
        return source.parameters().stream()
                .mapToLong(place -> place.bytes() == Integer.BYTES
                        ? arguments.get(JAVA_INT, place.offset())
                        : arguments.get(JAVA_LONG, place.offset()))
                .toArray();
    }

    void launch(long[] values, int blocks) {
        int next = 0;
        set(next++, receipts.handle(), Long.BYTES);
        for (int i = 0; i < values.length; i++) {
            Arguments.Place place = source.parameters().get(i);
            if (place.isAddress()) {
                task.code()
                        .setArgument(
                                next++,
                                buffers.handle(values[i]),
                                Long.BYTES); // a new buffer may have a freed one's handle
            }
            set(next++, place.isAddress() ? Buffers.offset(values[i]) : values[i], place.bytes());
        }
        receipts.expect();
        buffers.queue.enqueue(task, Math.max(1, blocks), source.threads());
        if (!hasRun) {
            receipts.confirm(); // inside a user's graph nothing else would
            hasRun = true;
        }
    }

    @Override
    public void close() {
        task.close();
    }

    private void set(int index, long value, int bytes) {
        if (!hasRun || current[index] != value) {
            task.code().setArgument(index, value, bytes);
            current[index] = value;
        }
    }
}
