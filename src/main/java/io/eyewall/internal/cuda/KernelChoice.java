package io.eyewall.internal.cuda;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.Kernel;
import io.eyewall.internal.plan.Phase;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Tile;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.internal.problem.Visibility;
import io.eyewall.internal.score.ScoreSteps;
import io.eyewall.kernels.ptx.GeneralForward;
import io.eyewall.kernels.ptx.HopperForward;
import io.eyewall.kernels.ptx.MmaForward;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import io.eyewall.kernels.ptx.tile.SharedTile;
import java.util.Locale;

/** Which attention kernel a problem gets on an NVIDIA GPU, with which tile, and why. It needs no GPU. */
public record KernelChoice(Family family, Tile tile, String why) {
    /** TMA lays rows down in groups of 8, and a group must come from one page. */
    private static final int TMA_ROWS = 8;

    private static final int WIDEST_ON_TENSOR_CORES = 256;

    public enum Family {
        WGMMA,
        MMA,
        GENERAL
    }

    public static KernelChoice of(Problem problem, Phase phase, Profile profile, Target target) {
        Heads heads = problem.heads();
        String obstacle = heads.dtype() == DType.F32
                ? "tensor cores would round F32"
                : heads.widest() > WIDEST_ON_TENSOR_CORES
                        ? "the head is wider than 256"
                        : !problem.vectorised() ? "rows are not whole, aligned 16-byte vectors" : null;
        String suffix = phase == Phase.DECODE ? ".decode" : "";
        if (obstacle != null) {
            return from(profile, Family.GENERAL, "cuda.general" + suffix, heads.widest(), "slower, but " + obstacle);
        }
        // Registers depend on the values' size and shared memory on both, so 192 with 128 gets the entry for 160.
        int dim = Sizes.roundUp(heads.dim(), SharedTile.PANEL_COLUMNS);
        int valueDim = Sizes.roundUp(heads.valueDim(), SharedTile.PANEL_COLUMNS);
        int size = Math.max(valueDim, (dim + valueDim) / 2);
        if (phase == Phase.DECODE) {
            return from(profile, Family.MMA, "cuda.mma.decode", size, "few query rows");
        }
        ScoreSteps steps = problem.scoring().steps();
        String programs = steps.isEmpty() ? "" : ".programs";
        if (profile.find("cuda.wgmma", size).isEmpty()) {
            return from(profile, Family.MMA, "cuda.mma" + programs, size, "profile " + profile.name());
        }
        profile.check(target.hasWarpgroups(), "cuda.wgmma", "needs a Hopper GPU");
        if (problem.layout().pageSize() % TMA_ROWS != 0) {
            return from(
                    profile, Family.MMA, "cuda.mma" + programs, size, "TMA needs a page size that is a multiple of 8");
        }
        String key = isPlain(problem) && profile.find("cuda.wgmma.plain", size).isPresent()
                ? "cuda.wgmma.plain"
                : "cuda.wgmma" + programs;
        return from(profile, Family.WGMMA, key, size, "profile " + profile.name());
    }

    /** Such a problem has no diagonal or pages for blocks to line up with, and needs the fewest registers. */
    private static boolean isPlain(Problem problem) {
        Scoring scoring = problem.scoring();
        return scoring.visibility().left() == Visibility.OPEN
                && scoring.visibility().right() == Visibility.OPEN
                && scoring.steps().isEmpty()
                && !scoring.alibi()
                && !problem.layout().isPaged();
    }

    private static KernelChoice from(Profile profile, Family family, String key, int size, String why) {
        Tile tile = profile.tile(key, size);
        boolean accepted = switch (family) {
            case WGMMA -> HopperForward.accepts(tile);
            case MMA -> MmaForward.accepts(tile);
            case GENERAL -> GeneralForward.accepts(tile);
        };
        profile.check(accepted, key, "has a tile that its kernel cannot use (" + tile + "): see docs/profiles.md");
        return new KernelChoice(family, tile, why);
    }

    public Kernel describe() {
        return new Kernel(family.name().toLowerCase(Locale.ROOT), tile, why);
    }

    public Source emit(Variant variant, Target target) {
        return switch (family) {
            case WGMMA -> HopperForward.emit(variant);
            case MMA -> MmaForward.emit(variant, target);
            case GENERAL -> GeneralForward.emit(variant, target);
        };
    }
}
