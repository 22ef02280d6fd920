package io.eyewall.tools.cases;

import static io.eyewall.tools.cases.Checks.require;

import io.eyewall.Device;
import io.eyewall.Gradients;
import io.eyewall.Result;
import io.eyewall.Tensor;
import io.eyewall.ranks.Group;
import io.eyewall.ranks.ShardedPlan;
import io.eyewall.ranks.Sharding;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** One rank's part of a case that every rank has whole in host memory. All its calls are collective. Make it in a scope, which frees it. */
public final class ShardedCase {
    private static final long CHECKSUM_BYTES = 1 << 30;

    private final Group group;
    private final Case source;
    private final CaseLayout layout;
    private final Sharding sharding;
    private final LoadedCase shard;
    private final ShardedPlan plan;

    public enum Scheme {
        RING,
        HEADS
    }

    /** In the shapes that {@link LoadedCase} gives. */
    public record Answer(Result result, @Nullable Gradients gradients, Map<String, Tensor> learned) {}

    public ShardedCase(Group group, Case source, Scheme scheme) {
        this.group = group;
        this.source = source;
        this.layout = group.together(() -> checked(source));
        this.sharding = group.shard(
                IntStream.range(0, layout.sequences()).map(layout::queries).toArray(),
                IntStream.range(0, layout.sequences()).map(layout::keys).toArray());
        this.shard = group.together(() -> CaseRows.load(group.device(), source, sharding.queries(), sharding.keys()));
        this.plan = scheme == Scheme.RING
                ? sharding.ring(shard.attention(), shard.q(), shard.k(), shard.v())
                : sharding.byHeads(shard.attention(), shard.q(), shard.k(), shard.v());
        requireSameTensors();
    }

    public LoadedCase shard() {
        return shard;
    }

    /** The keys and values that {@link ShardedPlan#forwardAlone} takes. This call is not collective. */
    public LoadedCase loadAllKeys() {
        List<Sharding.Part> parts = IntStream.range(0, group.size())
                .mapToObj(sharding::keys)
                .flatMap(List::stream)
                .toList();
        return CaseRows.load(group.device(), source, List.of(), parts);
    }

    public ShardedPlan plan() {
        return plan;
    }

    public Result forward() {
        return plan.forward(shard.q(), shard.k(), shard.v());
    }

    public Gradients backward(Result forward) {
        return shard.dlse()
                .map(dlse -> plan.backward(shard.q(), shard.k(), shard.v(), forward, shard.dout(), dlse))
                .orElseGet(() -> plan.backward(shard.q(), shard.k(), shard.v(), forward, shard.dout()));
    }

    /** Backward too, if it has a {@code dout}. Only rank 0 gets the answer. */
    public Optional<Answer> run() {
        Result own = forward();
        return gather(own, source.has("dout") ? backward(own) : null);
    }

    public Optional<Answer> gather(Result own, @Nullable Gradients gradients) {
        Optional<Tensor> out = sharding.gatherQueries(own.out());
        Optional<Tensor> lse = sharding.gatherQueries(own.lse().transpose(0, 1));
        List<Optional<Tensor>> all = gradients == null
                ? List.of()
                : List.of(
                        sharding.gatherQueries(gradients.dq()),
                        sharding.gatherKeys(gradients.dk()),
                        sharding.gatherKeys(gradients.dv()));
        return group.together(() -> out.map(rows -> {
            Tensor logs = asQueries(lse.orElseThrow());
            return new Answer(
                    new Result(asQueries(rows), logs.transpose(logs.shape().length - 2, logs.shape().length - 1)),
                    gradients == null
                            ? null
                            : new Gradients(
                                    asQueries(all.get(0).orElseThrow()),
                                    asKeys(all.get(1).orElseThrow()),
                                    asKeys(all.get(2).orElseThrow()),
                                    gradients.dsinks()),
                    shard.learned());
        }));
    }

    /** It is refused just as on one device. */
    private static CaseLayout checked(Case source) {
        try (Device cpu = Device.open("cpu");
                LoadedCase whole = new LoadedCase(cpu, source, LoadedCase.Purpose.CHECKING)) {
            whole.plan().close();
            if (source.has("dout")) {
                whole.attention().deterministic().planBackward(whole.q(), whole.k(), whole.v(), whole.batch());
                long[] out = whole.q().shape();
                out[out.length - 1] = whole.v().shape()[whole.v().shape().length - 1];
                require(
                        Arrays.equals(whole.dout().shape(), out)
                                && whole.dout().dtype() == whole.q().dtype(),
                        "dout must be %s %s, not %s",
                        whole.q().dtype(),
                        Arrays.toString(out),
                        whole.dout());
                List<Long> lse = out.length == 3 ? List.of(out[1], out[0]) : List.of(out[0], out[2], out[1]);
                source.find("dlse")
                        .ifPresent(dlse ->
                                require(dlse.shape().equals(lse), "dlse must be %s, not %s", lse, dlse.shape()));
            }
        }
        return new CaseLayout(source);
    }

    /** The library compares shapes and options, but cannot know that one machine's copy of a file is stale. */
    private void requireSameTensors() {
        CRC32C checksum = new CRC32C();
        new TreeMap<>(source.tensors()).forEach((name, array) -> {
            long bytes = Case.TENSORS.contains(name) && array.data().isNative()
                    ? array.data().byteSize()
                    : 0;
            for (long at = 0; at < bytes; at += CHECKSUM_BYTES) {
                checksum.update(array.data()
                        .asSlice(at, Math.min(CHECKSUM_BYTES, bytes - at))
                        .asByteBuffer());
            }
        });
        List<String> all = group.allGather(Long.toHexString(checksum.getValue()));
        for (int rank = 1; rank < all.size(); rank++) {
            require(
                    all.get(rank).equals(all.getFirst()),
                    "the ranks disagree: rank %d has other tensors than rank 0",
                    rank);
        }
    }

    private Tensor asQueries(Tensor rows) {
        if (source.has("cu_seqlens_q")) {
            return rows;
        }
        long[] shape = new long[rows.shape().length + 1];
        System.arraycopy(rows.shape(), 1, shape, 2, shape.length - 2);
        shape[0] = layout.sequences();
        shape[1] = source.get("q").size(source.headsFirst("q") ? 2 : 1);
        return rows.reshape(shape);
    }

    /** With zeros for the keys that are not in use. */
    private Tensor asKeys(Tensor rows) {
        HostArray k = source.get("k");
        long size = rows.shape()[2];
        Tensor padded = k.rank() == 3
                ? group.device().zeros(rows.dtype(), k.size(0), layout.kvHeads(), size)
                : group.device()
                        .zeros(rows.dtype(), k.size(0), k.size(source.headsFirst("k") ? 2 : 1), layout.kvHeads(), size);
        long row = 0;
        for (int b = 0; b < layout.sequences(); row += layout.keys(b++)) {
            long first = layout.keyStart(b).orElse(0);
            (k.rank() == 3 ? padded : padded.select(0, b))
                    .slice(0, first, first + layout.keys(b))
                    .copyFrom(rows.slice(0, row, row + layout.keys(b)));
        }
        return padded;
    }
}
