package io.eyewall.internal.memory;

import java.lang.foreign.MemorySegment;

/** One allocation on one device. Its device's lock guards it. */
public abstract class Storage {
    private final long bytes;
    private boolean closed;
    private boolean exposed;
    private long version;

    protected Storage(long bytes) {
        this.bytes = bytes;
    }

    public final long bytes() {
        return bytes;
    }

    /** Fills {@code target} with the bytes from {@code at}, once earlier work on the device is done. */
    public void read(long at, MemorySegment target) {
        throw onlyForKernels();
    }

    public void write(long at, MemorySegment source) {
        throw onlyForKernels();
    }

    public void zero() {
        throw onlyForKernels();
    }

    /** The memory itself. On a GPU its address is a device pointer and its size is zero. */
    public MemorySegment segment() {
        throw onlyForKernels();
    }

    /** What the arguments of a kernel that is about to use these bytes call their first. */
    public long address(long at, long length) {
        return segment().address() + at;
    }

    /** Hears that the launches just made write these rows of it. */
    public void written(Rows rows) {}

    protected void release() {}

    protected RuntimeException onlyForKernels() {
        return new IllegalStateException("only kernels reach a " + getClass().getSimpleName());
    }

    public boolean isOpen() {
        return !closed;
    }

    public boolean isWritable() {
        return true;
    }

    /** Whether the caller owns it or has its address, so that it can change without {@link #version} rising. */
    public final boolean isExposed() {
        return exposed;
    }

    public final void expose() {
        exposed = true;
    }

    /** Rises with every write that the library makes. */
    public final long version() {
        return version;
    }

    public final void markChanged() {
        version++;
    }

    public final void close() {
        if (!closed) {
            closed = true;
            release();
        }
    }
}
