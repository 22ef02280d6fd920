package io.eyewall.kernels.ptx.emit;

/** Sixteen bits, for the few instructions that take no wider register. */
final class B16 extends Register {
    B16(Ptx ptx, String name) {
        super(ptx, name);
    }
}
