package io.eyewall.tools.cli;

import io.eyewall.Device;
import io.eyewall.internal.engine.Engines;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that choose a device. */
final class DeviceOptions {
    @Option(
            names = "--device",
            paramLabel = "NAME",
            description =
                    "cpu, cuda, tornado, tornado-cuda or tornado-opencl, with an optional :N. Default: the fastest present.")
    private @Nullable String name;

    @Option(
            names = "--profile",
            paramLabel = "NAME",
            description = "Tile sizes: a shipped profile or a .properties file. Default: matched to the device.")
    private @Nullable String profile;

    Device open() {
        String chosen = name == null ? Engines.fastest().name() : name;
        return profile == null ? Device.open(chosen) : Device.open(chosen, profile);
    }
}
