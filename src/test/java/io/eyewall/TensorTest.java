package io.eyewall;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.eyewall.internal.memory.View;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class TensorTest {
    private final Device cpu = Device.open("cpu");

    @AfterEach
    void close() {
        cpu.close();
    }

    private Tensor counting(long... shape) {
        int[] values = IntStream.range(0, (int) View.bytes(DType.BOOL, shape)).toArray();
        return cpu.tensor(values, shape);
    }

    @Test
    void viewsShareMemory() {
        Tensor base = counting(2, 3);
        assertThat(base.transpose(0, 1).toFloatArray()).containsExactly(0, 3, 1, 4, 2, 5);
        base.select(1, 1).copyFrom(new float[] {7, 8});
        assertThat(base.toFloatArray()).containsExactly(0, 7, 2, 3, 8, 5);
    }

    @Test
    void reshapeSplitsAndJoinsWithoutCopying() {
        Tensor sliced = counting(2, 3, 8).slice(2, 2, 6);
        assertThat(sliced.reshape(6, 1, 2, 2).toFloatArray()).containsExactly(sliced.toFloatArray());
        assertThat(sliced.reshape(6, 2, 2).strides()).containsExactly(8, 2, 1);
        assertThatThrownBy(() -> sliced.reshape(2, 12)).hasMessageContaining("without a copy");
        assertThatThrownBy(() -> sliced.reshape(5, 5)).hasMessageContaining("cannot reshape");
    }

    @Test
    void wrapsAnArrayAndRefusesAConfinedSegment() {
        float[] values = {1, 2};
        Tensor wrapped = cpu.wrap(DType.F32, MemorySegment.ofArray(values), 2);
        values[1] = 5;
        assertThat(wrapped.toFloatArray()).containsExactly(1, 5);
        try (Arena arena = Arena.ofConfined()) {
            assertThatThrownBy(() -> cpu.wrap(DType.F32, arena.allocate(JAVA_FLOAT, 2), 2))
                    .hasMessageContaining("confined");
        }
    }

    @Test
    void aWrappedTensorClosesWithItsArena() {
        Tensor wrapped;
        try (Arena arena = Arena.ofShared()) {
            wrapped = cpu.wrap(DType.F32, arena.allocate(JAVA_FLOAT, 1), 1, 1, 1, 1);
        }
        assertThatThrownBy(() -> Attention.full().forward(wrapped, wrapped, wrapped))
                .hasMessage("q is closed");
    }

    @Test
    void bfloat16RoundsToNearestEvenAndKeepsNan() {
        float[] values = {1 + 0x1p-8f, 1 + 0x3p-8f, 1 + 0x1.1p-8f, Float.MAX_VALUE, Float.intBitsToFloat(0x7F800001)};
        assertThat(cpu.tensor(DType.BF16, values, 5).toFloatArray())
                .containsExactly(1, 1 + 0x1p-6f, 1 + 0x1p-7f, Float.POSITIVE_INFINITY, Float.NaN);
    }
}
