package io.eyewall.kernels.ptx.emit;

import java.util.List;

/**
 * A kernel's PTX or OpenCL C, and what launching it takes.
 *
 * @param hasCompany whether the next kernel runs beside it, and needs the shared memory
 * @param parameters in OpenCL C, the arguments that it reads. PTX takes them all as one block
 */
public record Source(String text, int threads, int sharedBytes, boolean hasCompany, List<Arguments.Place> parameters) {}
