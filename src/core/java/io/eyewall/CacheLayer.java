package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.cache.Retention;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Rotation;
import io.eyewall.internal.problem.Visibility;
import java.util.OptionalInt;

/** One layer of a {@link KvCache} whose layers differ: an immutable value, for {@link KvCache.Builder#layers(java.util.List)}. */
public final class CacheLayer {
    static final CacheLayer UNSET = heads(0, 0, 0);

    private static final int THE_CACHES = 0;

    private final HeadSizes sizes;
    private final Rotation rotation;
    private final Retention retention;
    private final OptionalInt shared;

    private record HeadSizes(int query, int kv, int key, int value) {}

    private CacheLayer(HeadSizes sizes, Rotation rotation, Retention retention, OptionalInt shared) {
        this.sizes = sizes;
        this.rotation = rotation;
        this.retention = retention;
        this.shared = shared;
    }

    public static CacheLayer heads(int query, int kv, int size) {
        return heads(query, kv, size, size);
    }

    public static CacheLayer heads(int query, int kv, int keySize, int valueSize) {
        return new CacheLayer(
                new HeadSizes(query, kv, keySize, valueSize),
                Rotation.NONE,
                new Retention(THE_CACHES, Visibility.OPEN, 0, 0),
                OptionalInt.empty());
    }

    /** As {@link KvCache.Builder#latent}. */
    public static CacheLayer latent(int query) {
        return heads(query, 1, Sizes.LATENT, Sizes.LATENT_VALUES);
    }

    /** A layer that stores nothing, and attends over an earlier layer's keys and values, with that layer's heads and rotary embedding. */
    public static CacheLayer sharing(int layer) {
        return new CacheLayer(UNSET.sizes, UNSET.rotation, UNSET.retention, OptionalInt.of(layer));
    }

    public CacheLayer rotary(Rotary rotary) {
        return with(rotary.rotation(), retention);
    }

    /** As {@link KvCache.Builder#window(int)}. */
    public CacheLayer window(int left) {
        return window(left, 0);
    }

    /** As {@link KvCache.Builder#window(int, int)}. */
    public CacheLayer window(int left, int first) {
        require(left >= Visibility.OPEN, "a window must be -1 or more, not %d", left);
        require(0 <= first && first <= Sizes.MAX_EXTENT, "a window keeps from 0 to 2^29 first tokens, not %d", first);
        return with(rotation, new Retention(retention.pages(), left, left == Visibility.OPEN ? 0 : first, 0));
    }

    /** The pages that this layer has, in place of the cache's count. A windowed layer needs far fewer. */
    public CacheLayer pages(int count) {
        require(count > 0, "a layer's pages must be positive, not %d", count);
        return with(rotation, new Retention(count, retention.window(), retention.first(), 0));
    }

    CacheLayer withHeadsOf(CacheLayer other) {
        return new CacheLayer(other.sizes, rotation, retention, shared);
    }

    OptionalInt shared() {
        return shared;
    }

    Heads heads(DType dtype, CacheFormat format) {
        return new Heads(dtype, sizes.query, sizes.kv, sizes.key, sizes.value, Coding.of(format));
    }

    Rotation rotation(Heads heads) {
        Rotation placed = rotation.from(heads.isLatent() ? heads.valueDim() : 0);
        require(
                placed.first() + 2 * placed.pairs() <= heads.dim(),
                "the rotary embedding has %d channels, but keys have %d for it",
                2 * placed.pairs(),
                heads.dim() - placed.first());
        return placed;
    }

    Retention retention(int cachePages, int rollback) {
        return new Retention(
                retention.pages() == THE_CACHES ? cachePages : retention.pages(),
                retention.window(),
                retention.first(),
                rollback);
    }

    private CacheLayer with(Rotation newRotation, Retention newRetention) {
        requireState(shared.isEmpty(), "a layer that shares another's keys has that layer's settings");
        return new CacheLayer(sizes, newRotation, newRetention, shared);
    }
}
