package io.eyewall.ranks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import examples.LongContext;
import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.DeviceException;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.Tensor;
import io.eyewall.ranks.internal.Link;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.LoadedCase;
import io.eyewall.tools.cases.ShardedCase;
import io.eyewall.tools.cases.ShardedCase.Scheme;
import io.eyewall.tools.check.Outcome;
import io.eyewall.tools.check.RankChecks;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The ranks of one JVM. */
class GroupTest {
    @AutoClose
    private final Device cpu = Device.open("cpu");

    private <T> List<T> on(int ranks, Function<Group, T> body) {
        return Group.onThreads(Collections.nCopies(ranks, cpu), Group.TIMEOUT, body);
    }

    @Test
    @Tag("slow")
    void theSuitePassesWithUnequalShares() {
        List<List<Outcome>> outcomes = Group.onThreads(
                List.of(cpu, cpu, cpu),
                List.of(5.0, 1.0, 2.0),
                Group.TIMEOUT,
                group -> RankChecks.all(group).stream()
                        .map(check -> RankChecks.outcome(group, check))
                        .toList());
        assertThat(outcomes.getFirst()).isNotEmpty().allMatch(outcome -> outcome.status() == Outcome.Status.OK);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 9})
    void anyNumberOfRanksMeetsTheBound(int ranks) {
        assertThat(on(
                        ranks,
                        group -> RankChecks.expectAccurate(
                                group,
                                Scheme.RING,
                                new CaseMaker()
                                        .heads(2, 1, 8)
                                        .uniform(1, 3, 46)
                                        .causal()
                                        .peaks()
                                        .backward())))
                .allMatch(nearness -> nearness <= 1);
    }

    @Test
    void aTurnIsOneLaunchUnlessScoresDependOnDistances() {
        assertThat(piecesOfFourRanks(Attention.causal())).containsOnly(4);
        assertThat(piecesOfFourRanks(Attention.full().softcap(2))).containsOnly(4);
        assertThat(piecesOfFourRanks(Attention.causal().window(1000, 0))).containsExactly(8, 8, 8, 4);
    }

    private List<Integer> piecesOfFourRanks(Attention attention) {
        return on(4, group -> {
            try (Tensor x = cpu.zeros(DType.F32, 16, 1, 8);
                    ShardedPlan plan = group.shard(64).ring(attention, x, x, x)) {
                return Integer.valueOf(plan.toString().replaceAll("(?s).*: (\\d+) pieces.*", "$1"));
            }
        });
    }

    @Test
    void aRankAloneComputesTheSameBits() {
        Case source = new CaseMaker().heads(2, 1, 8).uniform(2, 31, 31).causal().make(Arena.ofAuto(), 1);
        on(3, group -> {
            ShardedCase sharded = new ShardedCase(group, source, Scheme.RING);
            LoadedCase all = sharded.loadAllKeys();
            Result alone = sharded.plan().forwardAlone(sharded.shard().q(), all.k(), all.v());
            return assertThat(alone.out().toFloatArray())
                    .isEqualTo(sharded.forward().out().toFloatArray());
        });
    }

    @Test
    void allRanksTogetherHoldNoMoreForBeingMore() {
        long before = cpu.usage().bytes();
        long four = mostHeld(4) - before;
        long eight = mostHeld(8) - before;
        assertThat(eight).isPositive().isLessThan(four * 11 / 10);
        assertThat(cpu.usage().bytes()).isEqualTo(before);
    }

    /** By all ranks, at each transfer, forward and backward. They wait for each other there, as the count is the whole JVM's. */
    private long mostHeld(int ranks) {
        AtomicLong most = new AtomicLong();
        Phaser together = new Phaser(ranks) {
            @Override
            protected boolean onAdvance(int phase, int parties) {
                most.accumulateAndGet(cpu.usage().bytes(), Math::max);
                return false;
            }
        };
        Function<Link, Group> join = link -> new Group(cpu, new Watched(link, together::arriveAndAwaitAdvance));
        Threads.run(ranks, Group.TIMEOUT, join, group -> {
            try (Scope _ = cpu.scope()) {
                Tensor x = cpu.zeros(DType.F32, 128 / ranks, 1, 64);
                ShardedPlan plan = group.shard(128).ring(Attention.causal().splits(1), x, x, x);
                return plan.backward(x, x, x, plan.forward(x, x, x), x);
            }
        });
        return most.get();
    }

    private record Watched(Link link, Runnable onStart) implements Link {
        @Override
        public int rank() {
            return link.rank();
        }

        @Override
        public int size() {
            return link.size();
        }

        @Override
        public Transfer start(List<Message> sends, List<Message> receives) {
            onStart.run();
            return link.start(sends, receives);
        }

        @Override
        public void close() {
            link.close();
        }

        @Override
        public void abort() {
            link.abort();
        }
    }

    @Test
    void aRankThatThrowsEndsTheOthersAtOnce() {
        assertThatThrownBy(() -> on(3, group -> group.rank() == 1 ? Integer.valueOf("one") : group.allGather("")))
                .isInstanceOf(NumberFormatException.class)
                .satisfies(first -> assertThat(first.getSuppressed())
                        .hasSize(2)
                        .allMatch(echo -> echo.getMessage().contains("has failed")));
    }

    @Test
    void aRankThatLeavesEarlyIsNamed() {
        assertThatThrownBy(() -> on(2, group -> group.rank() == 1 ? "" : group.allGather("")))
                .isInstanceOf(DeviceException.class)
                .hasMessage("rank 1 has left the group");
    }

    @Test
    void aSilentRankTimesOut() {
        CompletableFuture<String> complaint = new CompletableFuture<>();
        assertThatThrownBy(() -> Group.onThreads(List.of(cpu, cpu), Duration.ofMillis(200), group -> {
                    try {
                        return group.rank() == 1 ? complaint.join() : group.allGather("");
                    } catch (DeviceException e) {
                        complaint.complete(e.getMessage());
                        throw e;
                    }
                }))
                .isInstanceOf(DeviceException.class);
        assertThat(complaint).isCompletedWithValue("no answer from rank 1 within 0.2 s");
    }

    @Test
    @Tag("slow")
    void devicesThatDifferGetMeasuredShares(@TempDir Path folder) throws IOException {
        Path copy = Files.copy(Path.of("kernels/profiles/cpu.properties"), folder.resolve("copy.properties"));
        try (Device other = Device.open("cpu", copy.toString())) {
            List<Double> shares = Group.onThreads(List.of(cpu, other, cpu), Group.TIMEOUT, Group::shares)
                    .getFirst();
            assertThat(shares.get(0)).isPositive().isEqualTo(shares.get(2)).isNotEqualTo(shares.get(1));
        }
    }

    @Test
    void theExampleFindsEachMean() {
        assertThat(on(2, LongContext::asRank))
                .containsExactly(
                        "rank 0 holds [0-249, 750-999]: token 999 has the mean 499.5, and token 0 the gradient 496.3",
                        "rank 1 holds [250-749]: token 749 has the mean 374.5, and token 250 the gradient 374.3");
    }
}
