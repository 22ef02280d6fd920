package io.eyewall.tools.bench;

import static io.eyewall.tools.cases.Checks.require;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.eyewall.Device;
import io.eyewall.Gradients;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.ranks.Group;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.ShardedCase;
import io.eyewall.tools.cases.ShardedCase.Answer;
import io.eyewall.tools.cases.ShardedCase.Scheme;
import io.eyewall.tools.cases.Verdict;
import java.lang.foreign.Arena;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * One benchmark case on a group.
 *
 * @param whole its time is the wall time of the slowest rank, transfers included
 * @param bytesSent the most that any rank sends in a call
 * @param alone present for a ring's forward pass
 */
public record ShardedMeasurement(Measurement whole, Scheme scheme, int ranks, double bytesSent, Optional<Alone> alone) {
    /** Nominal bytes a millisecond, one way, for one GPU: an H100's NVLink, and a 400 Gb/s port. */
    private static final double NVLINK = 450e6;

    private static final double INFINIBAND = 50e6;

    /** Collective. Only rank 0 gets it. */
    public static Optional<ShardedMeasurement> take(Group group, Spec spec, Scheme scheme) {
        require(spec.step().isEmpty(), "the kind step cannot run --across");
        Device device = group.device();
        try (Arena arena = Arena.ofShared();
                Scope _ = device.scope()) {
            Case source = group.together(() -> spec.maker().make(arena, 1));
            long start = System.nanoTime();
            ShardedCase sharded = new ShardedCase(group, source, scheme);
            double planMillis = (double) (System.nanoTime() - start) / 1e6;
            Result result = sharded.forward();
            Gradients gradients = source.has("dout") ? sharded.backward(result) : null;
            Runnable call = gradients == null
                    ? () -> sharded.forward().close()
                    : () -> sharded.backward(result).close();
            long sent = group.bytesSent();
            call.run();
            double bytes = Collections.max(ofAll(group, (double) (group.bytesSent() - sent)));
            double millis = wallMillis(group, call);
            Optional<Alone> alone = scheme == Scheme.RING && gradients == null
                    ? Optional.of(Alone.take(group, source, sharded))
                    : Optional.empty();
            Optional<Answer> answer = sharded.gather(result, gradients);
            return group.together(() -> answer.map(got -> {
                Witness witness = Witness.of(source, device, "");
                return new ShardedMeasurement(
                        new Measurement(
                                spec.text(),
                                sharded.plan().toString(),
                                new Device.Timing(millis, millis),
                                planMillis,
                                OptionalDouble.empty(),
                                OptionalDouble.empty(),
                                Work.of(source),
                                judge(witness, got),
                                witness.name()),
                        scheme,
                        group.size(),
                        bytes,
                        alone);
            }));
        }
    }

    /** As {@link Results#row}, without what is only one device's. */
    public ObjectNode row(Device device) {
        ObjectNode row = Results.withoutCeilings(device, whole)
                .put("shard", scheme.name().toLowerCase(Locale.ROOT))
                .put("ranks", ranks)
                .put("bytes_sent", bytesSent);
        alone.filter(_ -> whole.accuracy().holds()).ifPresent(times -> {
            double slowest = Collections.max(times.rankMillis());
            row.put("one_device_ms", times.oneDeviceMillis())
                    .put("slowest_rank_ms", slowest)
                    .put("fastest_rank_ms", Collections.min(times.rankMillis()))
                    .put("kept_share", times.oneDeviceMillis() / ranks / slowest)
                    .put("projected_nvlink_ms", projected(slowest, NVLINK))
                    .put("projected_infiniband_ms", projected(slowest, INFINIBAND));
        });
        return row;
    }

    /** Every turn but the last overlaps a transfer, and takes as long as the slower of the two. */
    private double projected(double kernelMillis, double bytesPerMilli) {
        double turn = kernelMillis / ranks;
        return turn + Math.max(kernelMillis - turn, bytesSent / bytesPerMilli);
    }

    private static Verdict judge(Witness witness, Answer got) {
        Accuracy forward = witness.judge(got.result());
        return got.gradients() == null || !forward.holds()
                ? forward
                : witness.judge(got.result(), got.gradients(), got.learned());
    }

    /** Every rank sees the same times, so all repeat alike. */
    private static double wallMillis(Group group, Runnable call) {
        Supplier<Device.Timing> once = () -> {
            long start = System.nanoTime();
            call.run();
            group.device().synchronize();
            double millis = Collections.max(ofAll(group, (double) (System.nanoTime() - start) / 1e6));
            return new Device.Timing(millis, millis);
        };
        boolean onJvm = group.allGather(group.device().name()).stream().anyMatch(name -> name.startsWith("cpu"));
        return new Stopwatch(onJvm)
                .time(
                        repeats -> Stream.generate(once).limit(repeats).toList(),
                        () -> ofAll(group, Stopwatch.jitMillis()).stream()
                                .mapToDouble(Double::doubleValue)
                                .sum())
                .wallMillis();
    }

    static List<Double> ofAll(Group group, double own) {
        return group.allGather(String.valueOf(own)).stream()
                .map(Double::valueOf)
                .toList();
    }
}
