package io.eyewall;

import static io.eyewall.internal.Checks.require;

import io.eyewall.CacheMemory.Scales;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.cache.Ledger;
import io.eyewall.internal.cache.PageList;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Visibility;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Paged keys and values for every layer of a model, kept on the device. A model advances by {@linkplain #step steps}:
 *
 * {@snippet :
 * try (Step step = cache.step(sequences, newTokens)) {
 *     StepPlan plan = attention.plan(step);
 *     for (int layer = 0; layer < layers; layer++) {
 *         step.append(layer, k, v);
 *         plan.run(layer, q, out);
 *     }
 * }
 * }
 */
public final class KvCache implements AutoCloseable, Scope.Member {
    private final Device device;
    private final Ledger ledger;
    private final CacheMemory memory;
    private final Lifetime lifetime;

    private KvCache(Device device, CacheShape shape, int window, Rotation rotation, Scales scales) {
        this.device = device;
        this.ledger = new Ledger(shape, window);
        this.memory = new CacheMemory(device, shape, rotation, scales);
        this.lifetime = device.custody().begin("the cache", memory::close);
    }

    public static Builder builder(Device device) {
        return new Builder(device);
    }

    public Device device() {
        return device;
    }

    /** An empty sequence. */
    public Sequence newSequence() {
        return device.custody().call(() -> {
            memory.requireOpen();
            return new Sequence(this, ledger.newList());
        });
    }

    /** The device memory that one token takes, over all layers. The Java kernels of {@code tornado} may pad each row by up to 12 bytes. */
    public long bytesPerToken() {
        CacheShape shape = memory.shape();
        return (long) shape.layers() * shape.heads().kv() * shape.heads().bytesPerKey();
    }

    public int freePages() {
        return device.custody().call(ledger::freePages);
    }

    /** A step that adds one token to each sequence. */
    public Step step(List<Sequence> sequences) {
        int[] tokens = new int[sequences.size()];
        Arrays.fill(tokens, 1);
        return step(sequences, tokens);
    }

    /**
     * Ends the current step, and starts one that adds {@code tokens[i]} tokens to {@code sequences.get(i)}. Prefill
     * chunks, single tokens and speculative groups may be mixed. If it throws, nothing has changed.
     *
     * @throws OutOfPagesException if they do not fit
     */
    public Step step(List<Sequence> sequences, int... tokens) {
        int[] counts = tokens.clone();
        return device.custody().call(() -> {
            memory.requireOpen();
            List<PageList> lists =
                    sequences.stream().map(sequence -> sequence.pages(this)).toList();
            return ledger.begin(lists, counts, reservation -> new Step(this, reservation));
        });
    }

    @Override
    public void close() {
        lifetime.close();
    }

    Ledger ledger() {
        return ledger;
    }

    CacheMemory memory() {
        return memory;
    }

    Lifetime lifetime() {
        return lifetime;
    }

    /** {@link #heads} and {@link #pages} are required. */
    public static final class Builder {
        private final Device device;
        private DType dtype = DType.BF16;
        private int layers = 1;
        private int queryHeads;
        private int kvHeads;
        private int dim;
        private int valueDim;
        private int pages;
        private int pageSize;
        private int maxStepTokens = 4096;
        private int window = Visibility.OPEN;
        private Rotation rotation = Rotation.NONE;
        private CacheFormat format = CacheFormat.PLAIN;
        private @Nullable Scales scales;

        private Builder(Device device) {
            this.device = device;
        }

        /** The type that attention is computed in, and of a plain cache's values. The default is BF16. */
        public Builder dtype(DType type) {
            dtype = type;
            return this;
        }

        /** How keys and values are stored. They are quantised as they are appended, each token on its own. */
        public Builder format(CacheFormat stored) {
            format = stored;
            return this;
        }

        /**
         * An FP4 cache's scale for each layer's keys and values, or one for all layers. The default is 1. Values saturate at
         * 2,688 times it, and a group of 16 loses precision once its largest is below 0.094 times it.
         */
        public Builder fp4Scales(double[] keys, double[] values) {
            scales = new Scales(
                    Arrays.stream(keys).mapToObj(CacheFormat::checkedScale).toList(),
                    Arrays.stream(values).mapToObj(CacheFormat::checkedScale).toList());
            return this;
        }

        public Builder layers(int count) {
            layers = count;
            return this;
        }

        public Builder heads(int query, int kv, int size) {
            return heads(query, kv, size, size);
        }

        public Builder heads(int query, int kv, int keySize, int valueSize) {
            queryHeads = query;
            kvHeads = kv;
            dim = keySize;
            valueDim = valueSize;
            return this;
        }

        /**
         * For MLA, in place of {@link #heads}: each token has one latent of 576 channels for all query heads. Its first 512 are its
         * value too, and a rotary embedding turns the other 64.
         */
        public Builder latent(int query) {
            return heads(query, 1, Sizes.LATENT, Sizes.LATENT_VALUES);
        }

        /** The pages that each layer has, and the tokens in one. */
        public Builder pages(int count, int size) {
            pages = count;
            pageSize = size;
            return this;
        }

        /** The most new tokens in one step, over all its sequences. The default is 4,096. */
        public Builder maxStepTokens(int tokens) {
            maxStepTokens = tokens;
            return this;
        }

        public Builder rotary(Rotary rotary) {
            rotation = rotary.rotation;
            return this;
        }

        /** Has each step release the pages that lie wholly more than {@code left} tokens before its first token. */
        public Builder window(int left) {
            require(left >= Visibility.OPEN, "a window must be -1 or more, not %d", left);
            window = left;
            return this;
        }

        public KvCache build() {
            CacheShape shape = new CacheShape(
                    new Heads(dtype, queryHeads, kvHeads, dim, valueDim, Coding.of(format)),
                    layers,
                    pages,
                    pageSize,
                    maxStepTokens,
                    device.engine().readsQuads());
            Rotation placed = rotation.from(shape.heads().isLatent() ? valueDim : 0);
            require(
                    placed.first() + 2 * placed.pairs() <= dim,
                    "the rotary embedding has %d channels, but keys have %d for it",
                    2 * placed.pairs(),
                    dim - placed.first());
            require(scales == null || format == CacheFormat.FP4, "fp4Scales needs the format FP4, not %s", format);
            Scales chosen = scales == null ? new Scales(List.of(1f), List.of(1f)) : scales;
            for (List<Float> each : List.of(chosen.keys(), chosen.values())) {
                require(
                        each.size() == 1 || each.size() == layers,
                        "%d FP4 scales were given for %d layers",
                        each.size(),
                        layers);
            }
            require(
                    !shape.heads().isLatent() || chosen.keys().equals(chosen.values()),
                    "a latent is both key and value, so their FP4 scales must be equal");
            return device.custody().call(() -> new KvCache(device, shape, window, placed, chosen));
        }
    }
}
