package io.eyewall.internal.tornado;

import io.eyewall.internal.engine.Engine;
import io.eyewall.internal.gpu.Scratch;
import io.eyewall.internal.memory.Storage;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The device memory that one kind of call needs besides its tensors. Each call asks in the same order, and gets the same again. */
final class Workspace implements AutoCloseable {
    private final Engine engine;
    private final List<Slot> slots = new ArrayList<>();
    private int next;

    private static final class Slot {
        final Scratch memory;

        @Nullable
        MemorySegment uploaded;

        Slot(Engine engine) {
            memory = new Scratch(engine);
        }
    }

    Workspace(Engine engine) {
        this.engine = engine;
    }

    void beginCall() {
        next = 0;
    }

    long reserve(long bytes) {
        Slot slot = take();
        slot.uploaded = null;
        slot.memory.reserve(bytes);
        return slot.memory.address();
    }

    long upload(MemorySegment data) {
        return upload(data, data.byteSize());
    }

    /** To the start of {@code room} bytes, unless it is there already: a CUDA graph cannot record a copy. It keeps {@code data}. */
    long upload(MemorySegment data, long room) {
        Slot slot = take();
        long before = slot.memory.address();
        Storage storage = slot.memory.reserve(room);
        if (slot.uploaded == null || slot.memory.address() != before || slot.uploaded.mismatch(data) >= 0) {
            slot.uploaded = null;
            storage.write(0, data);
            slot.uploaded = data;
        }
        return slot.memory.address();
    }

    @Override
    public void close() {
        slots.forEach(slot -> slot.memory.close());
    }

    private Slot take() {
        if (next == slots.size()) {
            slots.add(new Slot(engine));
        }
        return slots.get(next++);
    }
}
