package io.eyewall.kernels.ptx.emit;

/** A kernel's PTX, and what launching it takes. */
public record Source(String text, int threads, int sharedBytes) {}
