package io.eyewall;

import java.util.Locale;

/** The two kinds of kernel that a {@code tornado} device has. {@code cuda}'s are always emitted, and {@code cpu}'s always Java. */
public enum Kernels {
    /** Written for the device's matrix unit by Java that emits them: the fast ones. */
    EMITTED,
    /** Java methods, which TornadoVM compiles for any of its back ends: the ones to edit. */
    JAVA;

    /** As profiles and the command line spell it. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
