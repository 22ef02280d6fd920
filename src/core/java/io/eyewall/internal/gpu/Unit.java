package io.eyewall.internal.gpu;

import io.eyewall.internal.plan.Profile;
import io.eyewall.kernels.ptx.emit.Dialect;
import io.eyewall.kernels.ptx.emit.MatrixUnit;
import io.eyewall.kernels.ptx.emit.Target;
import java.util.Arrays;
import java.util.Optional;

/**
 * What a device's attention kernels are written for.
 *
 * @param instead why that is not the matrix unit that its profile names, or nothing
 */
public record Unit(Target target, String instead) {
    /** The one that a profile names for OpenCL. */
    public static MatrixUnit of(Profile profile) {
        Optional<MatrixUnit> unit = MatrixUnit.labelled(profile.unit());
        profile.check(
                unit.isPresent(),
                "unit",
                "must be one of "
                        + Arrays.stream(MatrixUnit.values())
                                .map(each -> each.label)
                                .toList());
        return unit.orElseThrow();
    }

    public static Unit none(String why) {
        return new Unit(new Target(Dialect.PLAIN), why);
    }

    /** A plan's reason for a kernel that nothing stood in the way of. */
    String reason(Profile profile) {
        Dialect dialect = target.dialect();
        if (dialect == null) {
            return "profile " + profile.name();
        }
        return "profile " + profile.name()
                + (dialect.hasSubGroups()
                        ? ", on " + (dialect.modelled() ? "a software model of " : "") + dialect.unit().label
                        : ", with no matrix unit" + (instead.isEmpty() ? "" : ", as " + instead));
    }
}
