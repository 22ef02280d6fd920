package io.eyewall.kernels.ptx.emit;

import java.util.Arrays;
import java.util.Optional;

/**
 * A vendor's instruction for {@code D += A B} in F16 or BF16, summing over 16. On AMD and Intel a lane holds a column of D, so
 * kernels multiply transposes there, and a lane gets part of one row of scores, as it does on NVIDIA.
 */
@SuppressWarnings("ImmutableEnumChecker") // a Spread holds only numbers
public enum MatrixUnit {
    MMA_SYNC("mma.sync", Spread.QUADS, 16, 4, 2),
    /** CDNA 2 and 3. */
    MFMA("mfma", new Spread(64, 16, 4, false), 16, 2, 2),
    /** Both halves of a wave hold the whole of A and B. */
    WMMA_RDNA3("wmma-rdna3", new Spread(32, 16, 8, false), 16, 8, 8),
    WMMA_RDNA4("wmma-rdna4", new Spread(32, 16, 8, false), 16, 4, 4),
    /** Intel's Alchemist. A lane holds columns of A too. */
    XMX_8("xmx8", new Spread(8, 8, 16, false), 8, 8, 8),
    /** Ponte Vecchio and Xe2, likewise. */
    XMX_16("xmx16", new Spread(16, 16, 16, false), 8, 4, 8),
    /** Plain multiply-adds, which only the general kernels use. */
    NONE("none", Spread.FOURS, 4, 0, 0);

    public static final int DEPTH = 16;

    /** As profiles and plans spell it. */
    public final String label;

    public final Spread spread;

    /** The rows of A and D. */
    public final int height;

    /** The 32-bit words of each operand that a lane holds. */
    public final int leftWords;

    public final int rightWords;

    MatrixUnit(String label, Spread spread, int height, int leftWords, int rightWords) {
        this.label = label;
        this.spread = spread;
        this.height = height;
        this.leftWords = leftWords;
        this.rightWords = rightWords;
    }

    public static Optional<MatrixUnit> labelled(String label) {
        return Arrays.stream(values()).filter(unit -> unit.label.equals(label)).findFirst();
    }

    /** The elements of D that a lane holds. */
    public int sums() {
        return this == MMA_SYNC ? 4 : height / spread.sharers();
    }

    /** The fewest rows of a tile that a warp can have. */
    public int warpRows() {
        return this == MMA_SYNC ? height : spread.rows();
    }

    public boolean isIntel() {
        return this == XMX_8 || this == XMX_16;
    }
}
