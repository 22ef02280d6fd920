package io.eyewall.internal.gpu;

import io.eyewall.DType;
import io.eyewall.DeviceException;
import io.eyewall.internal.engine.Probe;
import io.eyewall.internal.engine.Provider;
import io.eyewall.internal.memory.HostStorage;
import io.eyewall.internal.memory.Storage;
import io.eyewall.internal.plan.Profile;
import io.eyewall.kernels.ptx.emit.Dialect;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** A profile's OpenCL GPU, on a machine without it. It plans and writes kernels, and refuses to run them. */
public final class AbsentGpu extends GpuEngine {
    /** Splits depend on this, so a real card's may differ. */
    public static final int PROCESSORS = 64;

    private static final String NAME = "no device";

    private final Unit unit;

    public AbsentGpu(Profile profile) {
        super(profile, new Visits());
        unit = new Unit(new Target(new Dialect(Unit.of(profile), false)), "");
    }

    public static Provider.Found describe(String profile) {
        return new Provider.Found(
                NAME,
                "planned for " + PROCESSORS + " processors",
                "none",
                0,
                Provider.Rank.TORNADO_GPU,
                profile,
                AbsentGpu::new);
    }

    @Override
    protected Target target() {
        return unit.target().plain();
    }

    @Override
    protected Unit unit(DType dtype) {
        return unit;
    }

    @Override
    protected int processors() {
        return PROCESSORS;
    }

    @Override
    protected MemorySegment arguments() {
        throw refusal();
    }

    @Override
    protected Compiled load(Source source, Target target) {
        return new Compiled() {
            @Override
            public int threads() {
                return source.threads();
            }

            @Override
            public void launch(int blocks, boolean early) {
                throw refusal();
            }
        };
    }

    @Override
    public Storage allocate(long bytes) {
        return HostStorage.allocate(NAME, bytes);
    }

    @Override
    public Storage wrap(MemorySegment segment) {
        return HostStorage.wrap(segment);
    }

    @Override
    public List<Millis> time(Runnable call, int repeats) {
        throw refusal();
    }

    @Override
    public Probe copyProbe() {
        throw refusal();
    }

    @Override
    public Probe productProbe(DType dtype) {
        throw refusal();
    }

    @Override
    public long bytes() {
        return 0;
    }

    @Override
    public void close() {}

    private static DeviceException refusal() {
        return new DeviceException("this case must run to be planned, which takes a device: name one with --device");
    }
}
