package consumer;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Tensor;
import java.util.Arrays;

/** With equal scores, causal attention gives running means. */
public final class Means {
    private Means() {}

    public static void main(String[] arguments) {
        try (Device device = Device.fastest()) {
            Tensor zeros = device.zeros(DType.F32, 1, 2, 1, 1);
            Tensor values = device.tensor(DType.F32, new float[] {2, 4}, 1, 2, 1, 1);
            System.out.println(Arrays.toString(
                    Attention.causal().forward(zeros, zeros, values).out().toFloatArray()));
        }
    }
}
