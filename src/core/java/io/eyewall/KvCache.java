package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static java.util.Objects.requireNonNull;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.cache.Account;
import io.eyewall.internal.cache.LayerShape;
import io.eyewall.internal.cache.Layers;
import io.eyewall.internal.cache.Ledger;
import io.eyewall.internal.problem.Heads;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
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
    private final Layers layers;
    private final Ledger ledger;
    private final CacheMemory memory;
    private final Lifetime lifetime;

    private KvCache(Device device, Layers layers) {
        this.device = device;
        this.layers = layers;
        this.memory = new CacheMemory(device, layers);
        this.ledger = new Ledger(layers);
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
            return new Sequence(this, ledger.open());
        });
    }

    /**
     * A sequence for a prompt, which starts from the longest cached prefix of it. Its {@linkplain Sequence#length length} says how many
     * tokens that is: whole pages, and never the last token. The tokens that steps then add must be the rest of the prompt, and are cached in turn.
     *
     * @param key only sequences with equal keys share pages. Put in it whatever else the keys and values depend on, such as an adapter
     *     or an image, and the tenant if one must not learn from its speed what another sent
     */
    public Sequence newSequence(String key, int[] ids) {
        requireNonNull(key, "the key is null");
        int[] prompt = ids.clone();
        return device.custody().call(() -> {
            memory.requireOpen();
            return new Sequence(this, ledger.open(key, prompt));
        });
    }

    /**
     * Ends the current step, and makes a sequence with the saved one's bits, from a cache of this shape on any device. If it is refused, nothing has changed.
     *
     * @throws OutOfPagesException if it does not fit
     */
    public Sequence restore(SavedSequence saved) {
        return device.custody().call(() -> {
            memory.requireOpen();
            return new Sequence(this, saved.restore(this));
        });
    }

    /** The device memory that one token takes, over all layers. The Java kernels of {@code tornado} may pad each row by up to 12 bytes. */
    public long bytesPerToken() {
        return layers.owners()
                .mapToObj(layer -> layers.get(layer).heads())
                .mapToLong(heads -> (long) heads.kv() * heads.bytesPerKey())
                .sum();
    }

    /** The pages that a step can take in the layer that has fewest. Those of cached prefixes that no sequence uses count as free. */
    public int freePages() {
        return device.custody()
                .call(() -> IntStream.range(0, layers.groups().size())
                        .map(ledger::freePages)
                        .min()
                        .orElseThrow());
    }

    /** The same for one layer. */
    public int freePages(int layer) {
        return device.custody().call(() -> ledger.freePages(layers.groupOf(layer)));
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
            List<Account> accounts =
                    sequences.stream().map(sequence -> sequence.account(this)).toList();
            return ledger.begin(accounts, counts, reservation -> new Step(this, reservation));
        });
    }

    @Override
    public void close() {
        lifetime.close();
    }

    Layers layers() {
        return layers;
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

    /** {@link #pages} is required, and either {@link #heads} or a {@linkplain #layers(List) list of layers}. */
    public static final class Builder {
        private final Device device;
        private DType dtype = DType.BF16;
        private int layers = 1;
        private CacheLayer every = CacheLayer.UNSET;
        private @Nullable List<CacheLayer> listed;
        private int pages;
        private int pageSize;
        private int maxStepTokens = 4096;
        private int rollback;
        private CacheFormat format = CacheFormat.PLAIN;
        private @Nullable Scales scales;

        /** One for all layers, or one a layer. */
        private record Scales(List<Float> keys, List<Float> values) {}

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

        /** For layers that differ, in place of {@link #heads}, {@link #rotary} and {@link #window}. */
        public Builder layers(List<CacheLayer> each) {
            listed = List.copyOf(each);
            layers = each.size();
            return this;
        }

        /** For layers that are all alike. */
        public Builder layers(int count) {
            listed = null;
            layers = count;
            return this;
        }

        public Builder heads(int query, int kv, int size) {
            return heads(query, kv, size, size);
        }

        public Builder heads(int query, int kv, int keySize, int valueSize) {
            every = every.withHeadsOf(CacheLayer.heads(query, kv, keySize, valueSize));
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
            every = every.rotary(rotary);
            return this;
        }

        /** Has each step release the pages that lie wholly more than {@code left} tokens before its first token. */
        public Builder window(int left) {
            return window(left, 0);
        }

        /** The same, but a sequence's {@code first} tokens stay too. A windowed attention over this cache sees them beside its window. */
        public Builder window(int left, int first) {
            every = every.window(left, first);
            return this;
        }

        /** Keeps so many more tokens behind every window, so that a sequence can always be truncated that far below its greatest length. The default is 0. */
        public Builder rollback(int tokens) {
            require(tokens >= 0, "a rollback must be 0 or more, not %d", tokens);
            rollback = tokens;
            return this;
        }

        public KvCache build() {
            require(
                    layers > 0 && pages > 0 && pageSize > 0 && maxStepTokens > 0,
                    "layers (%d), pages (%d), the page size (%d) and tokens a step (%d) must be positive",
                    layers,
                    pages,
                    pageSize,
                    maxStepTokens);
            require(layers <= Sizes.MAX_LAYERS, "a cache has at most %d layers, not %d", Sizes.MAX_LAYERS, layers);
            require(
                    listed == null || every.equals(CacheLayer.UNSET),
                    "with a list of layers, give heads, rotary and window to each layer, not to the builder");
            require(scales == null || format == CacheFormat.FP4, "fp4Scales needs the format FP4, not %s", format);
            Scales chosen = scales == null ? new Scales(List.of(1f), List.of(1f)) : scales;
            for (List<Float> each : List.of(chosen.keys(), chosen.values())) {
                require(
                        each.size() == 1 || each.size() == layers,
                        "%d FP4 scales were given for %d layers",
                        each.size(),
                        layers);
            }
            List<LayerShape> shapes = new ArrayList<>();
            for (CacheLayer layer : listed == null ? Collections.nCopies(layers, every) : listed) {
                shapes.add(shape(layer, shapes, chosen));
            }
            return device.custody().call(() -> new KvCache(device, new Layers(shapes, pageSize, maxStepTokens)));
        }

        private LayerShape shape(CacheLayer layer, List<LayerShape> earlier, Scales units) {
            int index = earlier.size();
            if (layer.shared().isPresent()) {
                int source = layer.shared().getAsInt();
                require(
                        0 <= source && source < index,
                        "layer %d must share an earlier layer's keys, not layer %d's",
                        index,
                        source);
                return earlier.get(source);
            }
            Heads heads = layer.heads(dtype, format);
            float keyUnit = units.keys.get(index % units.keys.size());
            float valueUnit = units.values.get(index % units.values.size());
            require(
                    !heads.isLatent() || keyUnit == valueUnit,
                    "a latent is both key and value, so their FP4 scales must be equal");
            return new LayerShape(
                    heads, layer.rotation(heads), layer.retention(pages, rollback), keyUnit, valueUnit, index);
        }
    }
}
