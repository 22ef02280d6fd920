package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.cache.Account;
import io.eyewall.internal.cache.LayerImage;
import io.eyewall.internal.cache.Layers;
import io.eyewall.internal.cache.PageList;
import io.eyewall.internal.memory.TensorFile;
import io.eyewall.internal.problem.Heads;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A {@link Sequence}'s keys and values in host memory, which it holds until it is closed. It belongs to no device or scope, and can be
 * {@linkplain KvCache#restore restored} any number of times. {@code docs/cache.md} describes its file.
 */
public final class SavedSequence implements AutoCloseable {
    private static final String FORMAT = "eyewall-sequence";
    private static final String VERSION = "1";

    private final TensorFile file;
    private final int length;

    private SavedSequence(TensorFile file, int length) {
        this.file = file;
        this.length = length;
    }

    /**
     * Reads a whole file into host memory.
     *
     * @throws IllegalArgumentException if the file is no saved sequence, is truncated, or is of a later version
     */
    public static SavedSequence read(Path path) throws IOException {
        try {
            return checked(TensorFile.read(path));
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(path + ": " + e.getMessage(), e);
        }
    }

    /** Writes a safetensors file. If that fails, any earlier file of this name is left as it was. */
    public synchronized void write(Path path) throws IOException {
        requireOpen();
        file.write(path);
    }

    /** Its tokens, those behind a window included. */
    public int length() {
        return length;
    }

    /** The size of its memory, and of its file. */
    public long bytes() {
        return file.bytes();
    }

    @Override
    public synchronized void close() {
        file.close();
    }

    static SavedSequence of(KvCache cache, Account account) {
        cache.ledger().requireSettled(account, "saving");
        requireState(
                account.gaps().isEmpty(),
                "some layers lack this sequence's token %d: truncate it before saving",
                account.gaps().isEmpty() ? 0 : account.gaps().getFirst().from());
        Layers layers = cache.layers();
        Map<String, String> metadata = new LinkedHashMap<>();
        metadata.put("format", FORMAT);
        metadata.put("version", VERSION);
        metadata.put("tokens", Integer.toString(account.length()));
        metadata.putAll(layers.describe());
        Map<String, TensorFile.Form> forms = new LinkedHashMap<>();
        layers.owners()
                .forEach(layer -> forms.putAll(
                        image(cache, layer).forms(list(cache, account, layer).heldTokens())));
        TensorFile file = TensorFile.allocate(metadata, forms);
        try {
            transfer(cache, account, file, true);
        } catch (RuntimeException e) {
            file.close();
            throw e;
        }
        return new SavedSequence(file, account.length());
    }

    synchronized Account restore(KvCache cache) {
        requireOpen();
        Layers layers = cache.layers();
        layers.describe().forEach((name, wanted) -> {
            String found = file.metadata(name).orElse("missing");
            require(
                    found.equals(wanted),
                    "the sequence is from a cache of another shape: its %s is '%s', not '%s'",
                    name,
                    found,
                    wanted);
        });
        int[] released = new int[layers.groups().size()];
        layers.owners().forEach(layer -> released[layers.groupOf(layer)] = released(layers, layer));
        layers.owners()
                .forEach(layer -> image(cache, layer)
                        .forms(length - (long) released[layers.groupOf(layer)] * layers.pageSize())
                        .forEach((name, form) -> require(
                                form.equals(file.form(name)),
                                "the saved %s is %s, not %s",
                                name,
                                file.form(name),
                                form)));
        return cache.ledger().open(length, released, account -> transfer(cache, account, file, false));
    }

    private static void transfer(KvCache cache, Account account, TensorFile file, boolean saving) {
        CacheCentres centres = cache.memory().centres();
        centres.reserve(account.centre());
        cache.layers().owners().filter(_ -> account.length() > 0).forEach(layer -> {
            PageList list = list(cache, account, layer);
            LayerImage image = image(cache, layer);
            image.transfer(list.held().toArray(), list.heldTokens(), file, saving);
            Optional.ofNullable(centres.of(cache.layers().get(layer)))
                    .ifPresent(rows -> image.transferCentres(rows, account.centre(), file, saving));
        });
    }

    private static SavedSequence checked(TensorFile file) {
        try {
            require(file.metadata("format").orElse("").equals(FORMAT), "it is not a sequence that Eyewall saved");
            String version = file.metadata("version").orElse("missing");
            require(version.equals(VERSION), "its version is %s, and this Eyewall reads version %s", version, VERSION);
            String tokens = file.metadata("tokens").orElse("missing");
            require(
                    tokens.matches("[0-9]{1,9}") && Integer.parseInt(tokens) <= Sizes.MAX_EXTENT,
                    "its count of tokens is %s",
                    tokens);
            return new SavedSequence(file, Integer.parseInt(tokens));
        } catch (IllegalArgumentException e) {
            file.close();
            throw e;
        }
    }

    /** The pages that its window had let go, by the tokens that are there. */
    private int released(Layers layers, int layer) {
        List<Long> shape = file.form("layers." + layer + ".keys").shape();
        long missing = length - (shape.isEmpty() ? 0 : shape.getFirst());
        int pages = (int) (missing / layers.pageSize());
        require(
                missing >= 0 && layers.get(layer).retention().allows(length, pages, layers.pageSize()),
                "the saved layer %d is %s, which does not fit %d tokens",
                layer,
                shape,
                length);
        return pages;
    }

    private static LayerImage image(KvCache cache, int layer) {
        Heads heads = cache.layers().get(layer).heads();
        return new LayerImage(
                layer,
                heads,
                cache.memory().layer(layer).pages(),
                place -> cache.device().engine().channelAt(heads, place));
    }

    private static PageList list(KvCache cache, Account account, int layer) {
        return account.lists().get(cache.layers().groupOf(layer));
    }

    private void requireOpen() {
        requireState(file.isOpen(), "the saved sequence is closed");
    }
}
