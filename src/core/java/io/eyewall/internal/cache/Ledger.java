package io.eyewall.internal.cache;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.OutOfPagesException;
import io.eyewall.internal.Sizes;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Who holds which of a cache's pages, and which step is filling some. It touches no device. */
public final class Ledger {
    private final Layers layers;
    private final List<PagePool> pools;
    private final Prefixes prefixes;
    private final CentreRows centres;
    private @Nullable Reservation current;

    public Ledger(Layers layers) {
        this.layers = layers;
        this.pools = layers.groups().stream()
                .map(group -> new PagePool(group.pages()))
                .toList();
        this.prefixes = new Prefixes(layers, pools);
        this.centres = new CentreRows(layers, prefixes);
    }

    public int freePages(int group) {
        return pools.get(group).freePages();
    }

    public Account open() {
        return centres.enter(empty());
    }

    private Account empty() {
        return new Account(groups().mapToObj(
                        group -> new PageList(pools.get(group), layers.groups().get(group), layers.pageSize()))
                .toList());
    }

    /** One that starts from the longest cached prefix of these ids. */
    public Account open(String key, int[] ids) {
        offerCurrent();
        Account account = open();
        account.join(key, ids);
        prefixes.start(key, ids, account.lists());
        centres.follow(account);
        return account;
    }

    /** Ends the current step, and opens one with pages for {@code fill} to write. {@code released} has each group's. */
    public Account open(int length, int[] released, Consumer<Account> fill) {
        groups().forEach(group -> {
            int needed = Math.ceilDiv(length, layers.pageSize()) - released[group];
            if (needed > freePages(group)) {
                throw new OutOfPagesException(needed, freePages(group));
            }
        });
        end();
        Account account = open();
        account.setCentre(centres.unused());
        groups().forEach(group -> account.lists()
                .get(group)
                .start(length, released[group], _ -> pools.get(group).take()));
        try {
            fill.accept(account);
            return account;
        } catch (RuntimeException | Error e) {
            free(account);
            throw e;
        }
    }

    public boolean isCurrent(Reservation reservation) {
        return reservation.equals(current);
    }

    /** Ends the current step and starts another, which {@code prepare} readies. If anything throws, neither has happened. */
    public <T> T begin(List<Account> accounts, int[] tokens, Function<Reservation, T> prepare) {
        requireWithinLimits(accounts, tokens);
        Reservation previous = current;
        boolean endsAsItIs =
                previous == null || (previous.isComplete() && previous.trees().isEmpty());
        Map<Account, Account> before = new HashMap<>();
        Stream.concat(accounts.stream(), previous == null || endsAsItIs ? Stream.empty() : previous.accounts().stream())
                .forEach(account -> before.put(account, copy(account)));
        try {
            end();
            current = new Reservation(layers, pools, accounts, tokens, centres.assign(accounts, tokens));
            return prepare.apply(current);
        } catch (RuntimeException | Error e) {
            groups().forEach(group ->
                    pools.get(group).exchange(held(before.keySet(), group), held(before.values(), group)));
            before.forEach(Account::become);
            current = previous;
            throw e;
        }
    }

    /** Ends a step, and takes its tokens back unless every layer has them. */
    public void close(Reservation reservation) {
        if (!reservation.isComplete()) {
            reservation.takeBack();
        }
        if (isCurrent(reservation)) {
            end();
        }
    }

    /** Ends the current step, with each tree cut down to the path to its token in {@code lasts}, which {@code compact} moves up. */
    public void accept(Reservation reservation, int[] lasts, Consumer<List<int[]>> compact) {
        List<Tree> trees = reservation.trees();
        requireState(trees.size() == reservation.accounts().size(), "this step has no trees: call step.trees first");
        require(lasts.length == trees.size(), "%d tokens were given for %d trees", lasts.length, trees.size());
        requireState(reservation.isComplete(), "append the step's tokens to every layer before accepting");
        List<int[]> paths = IntStream.range(0, lasts.length)
                .mapToObj(i -> trees.get(i).path(lasts[i]))
                .toList();
        compact.accept(paths);
        reservation.untouched().forEach(i -> reservation.keep(i, paths.get(i).length));
        reservation.setTrees(List.of());
        end();
    }

    public Account fork(Account account) {
        requireSettled(account, "forking");
        if (current != null && current.placeOf(account) >= 0) {
            current.markShared();
        }
        Account twin = centres.enter(copy(account));
        twin.forgetIdsToCome();
        groups().forEach(group -> twin.lists().get(group).held().forEach(pools.get(group)::share));
        return twin;
    }

    /** Checks that the current step has nothing more to do to its tokens. */
    public void requireSettled(Account account, String action) {
        int place = current == null ? -1 : current.placeOf(account);
        if (current != null && place >= 0) {
            requireState(current.isComplete(), "append the current step's tokens to every layer before %s", action);
            requireState(!current.branches(place), "accept a path of the current step's tree before %s", action);
        }
    }

    public void identify(Account account, int[] ids) {
        requireSettled(account, "giving their ids");
        account.identify(ids);
        offerCurrent();
        account.offer(prefixes, layers.pageSize());
    }

    public void truncate(Account account, int length) {
        require(
                0 <= length && length <= account.length(),
                "cannot truncate a sequence of %d tokens to %d",
                account.length(),
                length);
        for (PageList list : account.lists()) {
            require(
                    list.canTruncate(length),
                    "cannot truncate to %d: the next token's window reaches before token %d, and those pages were released. A deeper rollback would keep them",
                    length,
                    list.firstStored());
        }
        if (current != null && current.placeOf(account) >= 0) {
            end();
        }
        account.truncate(Math.min(length, account.length()), layers.pageSize());
        account.forgetIdsToCome();
    }

    /** The current step goes on. It may still use the freed pages, as only the next step can hand them out. */
    public void free(Account account) {
        offerCurrent();
        account.truncate(0, layers.pageSize());
        centres.leave(account);
    }

    /** A step that only some layers got may be meant, as by a draft that exits early, so its tokens stay. */
    private void end() {
        if (current != null) {
            current.takeBackTrees();
            if (current.isEmpty()) {
                current.takeBack();
            } else if (!current.isComplete()) {
                current.leaveGaps();
            }
        }
        offerCurrent();
        current = null;
    }

    /** The tokens of earlier steps were offered when those ended. */
    private void offerCurrent() {
        if (current == null || !current.isComplete()) {
            return;
        }
        for (int i = 0; i < current.accounts().size(); i++) {
            Account account = current.accounts().get(i);
            if (!current.branches(i) && account.offer(prefixes, layers.pageSize())) {
                current.markShared();
            }
        }
    }

    private Account copy(Account account) {
        Account twin = empty();
        twin.become(account);
        return twin;
    }

    private static IntStream held(Collection<Account> accounts, int group) {
        return accounts.stream()
                .flatMapToInt(account -> account.lists().get(group).held());
    }

    private IntStream groups() {
        return IntStream.range(0, pools.size());
    }

    private void requireWithinLimits(List<Account> accounts, int[] tokens) {
        require(
                accounts.size() == tokens.length,
                "%d token counts were given for %d sequences",
                tokens.length,
                accounts.size());
        require(new HashSet<>(accounts).size() == tokens.length, "a sequence is in the step twice");
        long total = 0;
        for (int i = 0; i < tokens.length; i++) {
            require(tokens[i] >= 0, "a step cannot add %d tokens", tokens[i]);
            require(
                    (long) accounts.get(i).length() + tokens[i] <= Sizes.MAX_EXTENT,
                    "a sequence holds at most 2^29 tokens");
            total += tokens[i];
        }
        require(
                total <= layers.maxTokens(),
                "this step has %d tokens, and the cache was built for %d: prefill in chunks, or raise maxStepTokens",
                total,
                layers.maxTokens());
    }
}
