package io.eyewall.kernels.vector;

import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/** The vectors that the CPU kernels use: the preferred species, as a wider one is emulated, within 4 to 16 lanes. */
final class Lanes {
    static final VectorSpecies<Float> SPECIES = VectorSpecies.of(
            float.class, VectorShape.forBitSize(Math.clamp(FloatVector.SPECIES_PREFERRED.vectorBitSize(), 128, 512)));
    static final VectorSpecies<Integer> INTS = SPECIES.withLanes(int.class);
    static final int LANES = SPECIES.length();

    /** Sixteen accumulators need AVX-512's 32 registers. */
    static final boolean WIDE = LANES == 16;

    private Lanes() {}
}
