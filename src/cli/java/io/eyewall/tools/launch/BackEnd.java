package io.eyewall.tools.launch;

import java.util.Locale;

/** The TornadoVM back ends that Eyewall runs on. */
enum BackEnd {
    OPENCL,
    CUDA,
    PTX,
    METAL;

    /** As the SDK spells it in the names of its files and modules. */
    String id() {
        return name().toLowerCase(Locale.ROOT);
    }
}
