package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.cache.Account;

/** The tokens of one request in a {@link KvCache}. Closing it frees its pages. */
public final class Sequence implements AutoCloseable {
    private final KvCache cache;
    private final Account account;
    private boolean closed;

    Sequence(KvCache cache, Account account) {
        this.cache = cache;
        this.account = account;
    }

    /** Its tokens, those of the latest step included. */
    public int length() {
        return cache.device().custody().call(() -> account(cache).length());
    }

    /** A sequence with the same tokens. The two share pages until one of them writes to a shared page. */
    public Sequence fork() {
        return cache.device()
                .custody()
                .call(() -> new Sequence(cache, cache.ledger().fork(account(cache))));
    }

    /** Drops every token from {@code length} on, as after a rejected speculation. This ends a step that it is in, and forgets the ids of later tokens. */
    public void truncate(int length) {
        cache.device().custody().run(() -> cache.ledger().truncate(account(cache), length));
    }

    /**
     * Gives the ids of all its tokens, and perhaps of some to come, so that what was generated is cached as its prompt was. It must have come from
     * {@link KvCache#newSequence(String, int[])}, or be a fork of one that did.
     */
    public void identify(int[] ids) {
        int[] all = ids.clone();
        cache.device().custody().run(() -> cache.ledger().identify(account(cache), all));
    }

    /** A copy in host memory, for {@link KvCache#restore}. To swap a sequence out, save it and close it. */
    public SavedSequence save() {
        return cache.device().custody().call(() -> SavedSequence.of(cache, account(cache)));
    }

    /** Frees its pages. A step that it is in goes on, with the same rows, and what it computes for this sequence's can be ignored. */
    @Override
    public void close() {
        cache.device().custody().release(() -> {
            if (!closed) {
                closed = true;
                cache.ledger().free(account);
            }
        });
    }

    Account account(KvCache user) {
        require(cache.equals(user), "the sequence belongs to another cache");
        cache.memory().requireOpen();
        requireState(!closed, "the sequence is closed");
        return account;
    }
}
