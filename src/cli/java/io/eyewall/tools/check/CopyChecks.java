package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;
import static io.eyewall.tools.check.Expectations.expectRefusal;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Tensor;
import io.eyewall.tools.cases.HostArray;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Copies between tensors of one device. {@link FormatChecks} has the rounding to the small types. */
final class CopyChecks {
    private static final List<DType> WIDE = List.of(DType.F32, DType.F16, DType.BF16);

    /** Of {@code [3, 4, 5, 6, 7]}. */
    private static final List<UnaryOperator<Tensor>> VIEWS = List.of(
            x -> x,
            x -> x.slice(4, 1, 6).slice(1, 1, 3),
            x -> x.transpose(0, 4).transpose(1, 3),
            x -> x.select(4, 3),
            x -> x.slice(2, 2, 2));

    private CopyChecks() {}

    static List<Check> all() {
        return List.of(
                new Check(
                        "views: every 16-bit value and midpoint converts to the nearest",
                        Tensors.with(CopyChecks::rounding)),
                new Check("views: a copy on the device changes only its target", Tensors.with(CopyChecks::views)),
                new Check("views: copies overlap, and go between any float types", Tensors.with(CopyChecks::unusual)));
    }

    private static void rounding(Device device, Tensors tensors) {
        short[] halves = new short[1 << 16];
        IntStream.range(0, halves.length).forEach(i -> halves[i] = (short) i);
        for (DType half : List.of(DType.F16, DType.BF16)) {
            Tensor every = tensors.own(device.copyOf(half, MemorySegment.ofArray(halves), halves.length));
            float[] values = every.toFloatArray();
            float[] near = new float[3 * values.length];
            for (int i = 0; i < near.length; i++) {
                float midpoint = (float) (((double) values[i / 3] + values[(i / 3 + 1) % values.length]) / 2);
                near[i] = i % 3 == 0 ? midpoint : i % 3 == 1 ? Math.nextUp(midpoint) : Math.nextDown(midpoint);
            }
            WIDE.forEach(target -> expectConverted(every, target, tensors));
            expectConverted(tensors.own(device.tensor(DType.F32, near, near.length)), half, tensors);
        }
    }

    private static void expectConverted(Tensor source, DType target, Tensors tensors) {
        float[] values = source.toFloatArray();
        float[] got = tensors.own(source.convert(target)).toFloatArray();
        HostArray nearest = HostArray.allocate(Arena.ofAuto(), target, 1);
        for (int i = 0; i < values.length; i++) {
            nearest.set(0, values[i]);
            if (Double.compare(got[i], nearest.get(0)) != 0) {
                throw new AssertionError(source.dtype() + " " + values[i] + " became " + got[i] + " in " + target);
            }
        }
    }

    private static void views(Device device, Tensors tensors) {
        SplittableRandom random = new SplittableRandom(1);
        for (DType dtype : List.of(DType.I32, DType.BF16, DType.E4M3)) {
            byte[] bytes = new byte[3 * 4 * 5 * 6 * 7 * dtype.bytes()];
            random.nextBytes(bytes);
            Tensor source = tensors.own(device.copyOf(dtype, MemorySegment.ofArray(bytes), 3, 4, 5, 6, 7));
            for (UnaryOperator<Tensor> view : VIEWS) {
                Tensor target = tensors.zeros(dtype, source.shape());
                Tensor throughHost = tensors.zeros(dtype, source.shape());
                view.apply(target).copyFrom(view.apply(source));
                view.apply(throughHost)
                        .copyFrom(
                                HostArray.of(Arena.ofAuto(), view.apply(source)).data());
                expect(
                        Arrays.equals(bytes(target), bytes(throughHost)),
                        "a copy into " + view.apply(target) + " is wrong");
            }
        }
    }

    private static void unusual(Device device, Tensors tensors) {
        Tensor normal = tensors.normal(3, 4, 5, 6, 7);
        VIEWS.forEach(view -> expectConverted(view.apply(normal), DType.F16, tensors));
        expectConverted(VIEWS.get(1).apply(normal), DType.E4M3, tensors);
        expectConverted(tensors.own(normal.convert(DType.E4M3)).transpose(0, 1), DType.E5M2, tensors);

        Tensor line = tensors.normal(5000);
        float[] expected = line.toFloatArray();
        System.arraycopy(expected, 0, expected, 3, 4997);
        line.slice(0, 3, 5000).copyFrom(line.slice(0, 0, 4997));
        expect(Arrays.equals(expected, line.toFloatArray()), "a copy onto itself is wrong");

        expectRefusal(IllegalArgumentException.class, "cannot copy", () -> line.copyFrom(normal));
        expectRefusal(IllegalArgumentException.class, "only float types convert", () -> line.convert(DType.I32));
    }

    private static byte[] bytes(Tensor tensor) {
        return HostArray.of(Arena.ofAuto(), tensor).data().toArray(JAVA_BYTE);
    }
}
