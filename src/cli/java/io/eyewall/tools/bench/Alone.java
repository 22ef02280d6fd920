package io.eyewall.tools.bench;

import io.eyewall.Device;
import io.eyewall.Plan;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.ranks.Group;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.LoadedCase;
import io.eyewall.tools.cases.ShardedCase;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** The time of each rank of a ring while the others are idle, as they may share its card, and of the whole case on rank 0's device. */
public record Alone(List<Double> rankMillis, double oneDeviceMillis) {
    private static final int TURNS = 5;

    /**
     * Collective. A card's clock follows what it has just done, by more than ranks differ. So all is loaded first and the card never rests, the order
     * changes each turn, and the middle turn counts.
     */
    static Alone take(Group group, Case source, ShardedCase sharded) {
        Device device = group.device();
        int ranks = group.size();
        try (Scope _ = device.scope()) {
            Runnable own = group.together(() -> asLongAsTheWhole(sharded, ranks));
            Runnable whole = group.together(() -> group.rank() == 0 ? whole(device, source) : () -> {});
            // The last place is the whole's.
            double[][] millis = new double[ranks + 1][TURNS];
            List<Integer> places =
                    new ArrayList<>(IntStream.rangeClosed(0, ranks).boxed().toList());
            Random sameOnAllRanks = new Random(1);
            for (int turn = 0; turn < TURNS; turn++) {
                Collections.shuffle(places, sameOnAllRanks);
                for (int place : places) {
                    millis[place][turn] = place == ranks ? timeOn(group, 0, whole) : timeOn(group, place, own) / ranks;
                }
            }
            return new Alone(
                    IntStream.range(0, ranks)
                            .mapToObj(rank -> Stopwatch.median(millis[rank]))
                            .toList(),
                    Stopwatch.median(millis[ranks]));
        }
    }

    /** As many calls as ranks, since a card is faster in short bursts. */
    private static Runnable asLongAsTheWhole(ShardedCase sharded, int ranks) {
        LoadedCase all = sharded.loadAllKeys();
        return () -> IntStream.range(0, ranks)
                .forEach(_ -> sharded.plan()
                        .forwardAlone(sharded.shard().q(), all.k(), all.v())
                        .close());
    }

    private static Runnable whole(Device device, Case source) {
        LoadedCase all = new LoadedCase(device, source);
        Plan plan = all.plan();
        Result result = plan.run(all.q(), all.k(), all.v());
        return () -> plan.run(all.q(), all.k(), all.v(), result.out(), result.lse());
    }

    private static double timeOn(Group group, int rank, Runnable call) {
        double own = group.together(() ->
                group.rank() == rank ? Stopwatch.time(group.device(), call).deviceMillis() : 0);
        return ShardedMeasurement.ofAll(group, own).get(rank);
    }
}
