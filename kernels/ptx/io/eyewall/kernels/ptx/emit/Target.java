package io.eyewall.kernels.ptx.emit;

import org.jspecify.annotations.Nullable;

/**
 * What a kernel is written for: an NVIDIA architecture in PTX, or a dialect of OpenCL C.
 *
 * @param capability the compute capability times ten
 * @param cuda the driver's CUDA version, as 1000 × major + 10 × minor
 * @param dialect null for PTX
 */
public record Target(int capability, int cuda, @Nullable Dialect dialect) {
    private static final int FIRST_WITH_FP8_MMA = 12_040;

    public static final Target HOPPER = new Target(90);

    public Target(int capability, int cuda) {
        this(capability, cuda, null);
    }

    /** Kernels then ask for no more than Ampere has. */
    public Target(Dialect dialect) {
        this(80, 0, dialect);
    }

    /** With a driver that takes every kernel. */
    public Target(int capability) {
        this(capability, FIRST_WITH_FP8_MMA);
    }

    /** For the kernels that need no matrix unit. */
    public Target plain() {
        return dialect == null ? this : new Target(Dialect.PLAIN);
    }

    public boolean isOpenCl() {
        return dialect != null;
    }

    /** Whether a block's warps may loop unequally often around an exchange. */
    public boolean hasIndependentWarps() {
        return dialect == null || dialect.hasSubGroups();
    }

    public MatrixUnit unit() {
        return dialect == null ? MatrixUnit.MMA_SYNC : dialect.unit();
    }

    /** With one on its copies, a kernel built by NVIDIA's OpenCL crashes. */
    public boolean hasCacheHints() {
        return dialect == null;
    }

    public boolean hasWarpgroups() {
        return capability == HOPPER.capability;
    }

    /** Whether a kernel may start before the one ahead of it in the stream has ended. */
    public boolean hasDependentLaunch() {
        return hasWarpgroups();
    }

    /** The driver compiles PTX for a plain target on any later architecture too. */
    public String name(boolean fp8Products) {
        return hasWarpgroups() ? "sm_90a" : fp8Products ? "sm_89" : "sm_80";
    }

    public boolean hasFp8Products() {
        return capability >= 89;
    }

    /** Whether the driver compiles FP8 {@code mma.sync}, as versions from 550 do. */
    public boolean compilesFp8Mma() {
        return cuda >= FIRST_WITH_FP8_MMA;
    }

    /** Whether the assembler turns FP8 {@code mma.sync} into F16 products, which take more registers. */
    public boolean widensFp8() {
        return capability == 100 || capability == 103 || capability == 110;
    }

    /** Drivers take the one since CUDA 12.4, and the other since 12.0. */
    static String ptxVersion(boolean fp8Products) {
        return fp8Products ? "8.4" : "8.0";
    }
}
