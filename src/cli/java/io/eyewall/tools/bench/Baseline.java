package io.eyewall.tools.bench;

import io.eyewall.DeviceException;
import io.eyewall.spi.Workbench.Listing;
import java.util.OptionalDouble;

/** Attention as a user would write it without Eyewall: a matrix product, a softmax, and another product. */
public interface Baseline {
    /** The kernels' time for all heads, or empty for a case that it cannot express or hold. A wrong result throws. */
    OptionalDouble millis(Listing device, Spec spec);

    /** TornadoVM's goes by name, as it is compiled only when an SDK is installed. */
    static Baseline on(Listing device) {
        if (!device.name().startsWith("tornado")) {
            return new PlainLoop();
        }

        try {
            Class.forName("uk.ac.manchester.tornado.matrix.MatrixMath");
            return Class.forName("io.eyewall.tools.bench.tornado.Unfused")
                    .asSubclass(Baseline.class)
                    .getConstructor()
                    .newInstance();
        } catch (ReflectiveOperationException e) {
            throw new DeviceException(
                    "tornado-matrices is not on the class path, or this build left the tornado engine out", e);
        }
    }
}
