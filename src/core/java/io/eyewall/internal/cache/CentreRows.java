package io.eyewall.internal.cache;

import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Which row of a quantised cache's centres each sequence has. Those that share pages, or may come to, have the same. */
final class CentreRows {
    private final boolean isUsed;
    private final int pageSize;
    private final Prefixes prefixes;
    private final Set<Account> open = new HashSet<>();

    CentreRows(Layers layers, Prefixes prefixes) {
        this.isUsed = layers.centresKeys();
        this.pageSize = layers.pageSize();
        this.prefixes = prefixes;
    }

    Account enter(Account account) {
        if (isUsed) {
            open.add(account);
        }
        return account;
    }

    void leave(Account account) {
        open.remove(account);
    }

    /** Gives one to each account that gets its first tokens, and returns those that must find theirs. */
    BitSet assign(List<Account> accounts, int[] tokens) {
        BitSet finders = new BitSet();
        Map<Prefixes.Edge, Integer> started = new HashMap<>();
        BitSet taken = null;
        for (int i = 0; isUsed && i < tokens.length; i++) {
            Account account = accounts.get(i);
            if (account.length() > 0 || tokens[i] == 0) {
                continue;
            }
            Optional<Prefixes.Edge> opening = account.opening(prefixes, pageSize);
            Optional<Integer> known = opening.map(prefixes.centres()::get).or(() -> opening.map(started::get));
            taken = taken == null ? taken() : taken;
            account.setCentre(known.orElse(taken.nextClearBit(0)));
            taken.set(account.centre());
            finders.set(i, known.isEmpty());
            opening.ifPresent(edge -> started.put(edge, account.centre()));
        }
        return finders;
    }

    /** For an account that starts from a cached prefix. */
    void follow(Account account) {
        account.opening(prefixes, pageSize).map(prefixes.centres()::get).ifPresent(account::setCentre);
    }

    int unused() {
        return isUsed ? taken().nextClearBit(0) : 0;
    }

    private BitSet taken() {
        BitSet taken = new BitSet();
        open.stream().filter(account -> account.length() > 0).forEach(account -> taken.set(account.centre()));
        prefixes.centres().values().forEach(taken::set);
        return taken;
    }
}
