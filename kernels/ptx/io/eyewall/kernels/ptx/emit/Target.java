package io.eyewall.kernels.ptx.emit;

/**
 * An NVIDIA architecture.
 *
 * @param capability the compute capability times ten
 */
public record Target(int capability) {
    public static final Target HOPPER = new Target(90);

    public boolean hasWarpgroups() {
        return capability == HOPPER.capability;
    }

    /** Whether a kernel may start before the one ahead of it in the stream has ended. */
    public boolean hasDependentLaunch() {
        return hasWarpgroups();
    }

    /** The driver compiles PTX for a plain target on any later architecture too. */
    public String name() {
        return hasWarpgroups() ? "sm_90a" : "sm_80";
    }

    /** Drivers since CUDA 12.0 take it. */
    String ptxVersion() {
        return "8.0";
    }
}
