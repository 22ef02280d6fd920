package io.eyewall.internal.gpu;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Device memory that is reused, and moves only when it must grow. */
public final class Scratch implements AutoCloseable {
    private static final long LEAST_BYTES = 64 << 10;

    /** Up to here it grows by more than it must, so that a lengthening decode seldom moves it. */
    private static final long GENEROUS_BYTES = 64 << 20;

    private final Engine engine;
    private @Nullable Storage storage;

    public Scratch(Engine engine) {
        this.engine = engine;
    }

    public Storage reserve(long bytes) {
        if (storage == null || storage.bytes() < bytes) {
            Storage larger = engine.allocate(Math.max(bytes, Math.clamp(2 * bytes, LEAST_BYTES, GENEROUS_BYTES)));
            close();
            storage = larger;
        }
        return storage;
    }

    public void upload(int[] words) {
        reserve((long) words.length * Integer.BYTES).write(0, MemorySegment.ofArray(words));
    }

    public long address() {
        return storage == null ? 0 : storage.address(0, storage.bytes());
    }

    /** Equal for as long as it has not moved. Its address could be that of memory which it left long ago. */
    public Object recordingKey() {
        return Optional.ofNullable(storage);
    }

    @Override
    public void close() {
        if (storage != null) {
            storage.close();
        }
    }
}
