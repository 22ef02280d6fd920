package io.eyewall.internal.cache;

import io.eyewall.internal.problem.Moves.Move;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;

/** The slots of one step's tokens, and which layers have been given theirs. */
public final class Reservation {
    private final Layers layers;
    private final List<Account> accounts;
    private final int[] starts;
    private final int[] tokens;
    private final long[] edits;
    private final int[] centres;
    private final BitSet finders;
    private final List<List<Move>> copies;
    private final BitSet filled = new BitSet();
    private List<Tree> trees = List.of();
    private boolean shared;

    /** Makes room in every group of all the accounts, or throws and changes none. {@code finders} are those whose centres come from these tokens. */
    Reservation(Layers layers, List<PagePool> pools, List<Account> accounts, int[] tokens, BitSet finders) {
        this.finders = finders;
        this.centres = accounts.stream().mapToInt(Account::centre).toArray();
        this.layers = layers;
        this.accounts = accounts;
        this.tokens = tokens;
        this.starts = accounts.stream().mapToInt(Account::length).toArray();
        List<Growth> growths = IntStream.range(0, pools.size())
                .mapToObj(group -> new Growth(
                        pools.get(group),
                        growing()
                                .mapToObj(i ->
                                        new Growth.Part(accounts.get(i).lists().get(group), tokens[i]))
                                .toList()))
                .toList();
        copies = growths.stream().map(Growth::take).toList();
        growing().forEach(i -> accounts.get(i).markEdited());
        edits = accounts.stream().mapToLong(Account::edits).toArray();
    }

    public List<Account> accounts() {
        return accounts;
    }

    /** The length that an account had before. */
    public int start(int account) {
        return starts[account];
    }

    public int tokens(int account) {
        return tokens[account];
    }

    /** As {@link Account#centre}. */
    public int centre(int account) {
        return centres[account];
    }

    public boolean findsCentre(int account) {
        return finders.get(account);
    }

    /** For each group, the slots that copy-on-write must duplicate in every layer. */
    public List<List<Move>> copies() {
        return copies;
    }

    /** One for each account, or none. */
    public List<Tree> trees() {
        return trees;
    }

    public void setTrees(List<Tree> given) {
        trees = given;
    }

    /** Where a new token stands in its sequence. */
    public int position(int account, int token) {
        return starts[account] + (trees.isEmpty() ? token : trees.get(account).depth(token));
    }

    /** Notes that a new token is turned as if it stood elsewhere. */
    public void markMoved(int account, int token) {
        accounts.get(account).markMoved(position(account, token));
    }

    public boolean isFilled(int layer) {
        return filled.get(layer);
    }

    public void markFilled(int layer) {
        filled.set(layer);
    }

    /** Whether a fork or a cached prefix holds these slots too, so that they must not be written again. */
    public boolean isShared() {
        return shared;
    }

    void markShared() {
        shared = true;
    }

    public boolean isEmpty() {
        return filled.isEmpty();
    }

    boolean isComplete() {
        return layers.lacking(filled).isEmpty();
    }

    boolean branches(int account) {
        return !trees.isEmpty() && trees.get(account).branches();
    }

    /** Its place among the accounts if it gains tokens here, or else −1. */
    int placeOf(Account account) {
        int place = accounts.indexOf(account);
        return place >= 0 && tokens[place] > 0 ? place : -1;
    }

    /** The accounts that still end with these tokens. */
    IntStream untouched() {
        return growing().filter(i -> accounts.get(i).edits() == edits[i]);
    }

    /** Of its new tokens, an account keeps only so many. */
    void keep(int account, int count) {
        accounts.get(account).truncate(starts[account] + count, layers.pageSize());
    }

    void takeBack() {
        untouched().forEach(i -> keep(i, 0));
    }

    /** No sequence can go on from a tree of which no path was accepted. */
    void takeBackTrees() {
        untouched().filter(this::branches).forEach(i -> keep(i, 0));
    }

    /** Keeps the tokens, and has each account remember the layers that lack them. */
    void leaveGaps() {
        BitSet lacking = layers.lacking(filled);
        untouched().forEach(i -> accounts.get(i).addGap(starts[i], lacking));
    }

    private IntStream growing() {
        return IntStream.range(0, tokens.length).filter(i -> tokens[i] > 0);
    }
}
