package io.eyewall.internal;

/** Size limits and rounding. */
public final class Sizes {
    /** The most tokens, heads or pages on one axis, so that a position plus an offset fits 32 bits. */
    public static final int MAX_EXTENT = 1 << 29;

    public static final int MAX_HEAD_SIZE = 512;

    /** An MLA token: {@link #LATENT_VALUES} channels that are its value too, and then the rotary ones. */
    public static final int LATENT = 576;

    public static final int LATENT_VALUES = 512;

    public static final int MAX_LAYERS = 1 << 16;

    private Sizes() {}

    public static int roundUp(int value, int multiple) {
        return Math.ceilDiv(value, multiple) * multiple;
    }

    public static int gcd(int a, int b) {
        return b == 0 ? a : gcd(b, a % b);
    }
}
