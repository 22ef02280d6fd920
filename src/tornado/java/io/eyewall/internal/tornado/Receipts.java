package io.eyewall.internal.tornado;

import io.eyewall.DeviceException;
import io.eyewall.kernels.ptx.emit.OpenClPrinter;
import java.lang.foreign.MemorySegment;

/** TornadoVM only prints a failed launch. So each emitted kernel counts itself, and nothing is read before all are known to have run. */
final class Receipts implements AutoCloseable {
    private final Queue queue;
    private final long counter;
    private int launched;
    private int confirmed;

    Receipts(Queue queue) {
        this.queue = queue;
        counter = queue.accelerator.allocate(Integer.BYTES, OpenClPrinter.RECEIPTS_AT);
        queue.zero(counter, OpenClPrinter.RECEIPTS_AT, Integer.BYTES);
    }

    /** Of the buffer that kernels count in. */
    long handle() {
        return counter;
    }

    void expect() {
        launched++;
    }

    void confirm() {
        if (confirmed != launched) {
            int[] count = {confirmed};
            queue.read(counter, OpenClPrinter.RECEIPTS_AT, MemorySegment.ofArray(count));
            if (count[0] != launched) {
                throw new DeviceException(
                        "a kernel failed on " + queue.accelerator.name + ": TornadoVM has printed why");
            }
            confirmed = launched;
        }
    }

    @Override
    public void close() {
        queue.accelerator.free(counter);
    }
}
