package io.eyewall.internal.tornado;

import io.eyewall.DeviceException;
import io.eyewall.internal.engine.Engines;
import io.eyewall.internal.engine.Provider;
import java.util.List;

/** The tornado engine as a service. It names no class of TornadoVM's, so it loads without them. */
public final class TornadoService implements Provider {
    @Override
    public String engine() {
        return "tornado";
    }

    @Override
    public List<Found> devices() {
        if (ModuleLayer.boot().findModule("tornado.runtime").isEmpty()) {
            String home = System.getenv().getOrDefault("TORNADOVM_HOME", "");
            throw new DeviceException(
                    home.isEmpty()
                            ? "Java was started without TornadoVM: " + Engines.INSTALL_TORNADO
                                    + "and an OpenCL or CUDA driver, then start Java with what 'eyewall flags' prints"
                            : "Java was started without the TornadoVM at " + home
                                    + ": start it with what 'eyewall flags' prints, which also says why a back end cannot start");
        }
        return TornadoProvider.devices();
    }
}
