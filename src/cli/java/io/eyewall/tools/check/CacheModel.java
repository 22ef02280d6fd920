package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;
import static java.util.Objects.requireNonNull;

import io.eyewall.Device;
import io.eyewall.KvCache;
import io.eyewall.SavedSequence;
import io.eyewall.Sequence;
import io.eyewall.tools.check.CacheSettings.Layer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A {@link KvCache} driven in step with a plain model of it: lists of tokens, and pages that are mere objects. {@link ModelStep} takes its steps. */
final class CacheModel implements AutoCloseable {
    /** So few that prompts often start alike. */
    static final int VOCABULARY = 2;

    final KvCache cache;
    final CacheSettings settings;
    final List<Request> requests = new ArrayList<>();

    private final SplittableRandom random = new SplittableRandom(1);
    private final Map<Long, Token> computed = new HashMap<>();
    private boolean hasReused;

    /** As in a real model, its keys and values follow from all that came before, for which {@code seed} stands. They are listed by layer. */
    record Token(int id, long seed, Map<Integer, float[]> keys, Map<Integer, float[]> values) {}

    static final class Request {
        final Sequence sequence;
        final @Nullable String key;

        /** What its keys have in one channel if they are quantised. It is then their centre, whichever are sampled. */
        final int offset;

        final List<Token> tokens = new ArrayList<>();

        /** The ids that it was told of, perhaps of tokens to come too. */
        private List<Integer> ids = List.of();

        /** By layer. A released page is absent. */
        private final Map<Integer, List<Optional<Object>>> pages = new HashMap<>();

        private Request(Sequence sequence, @Nullable String key, int offset) {
            this.offset = offset;
            this.sequence = sequence;
            this.key = key;
        }

        int length() {
            return tokens.size();
        }

        private List<Optional<Object>> pages(int layer) {
            return pages.computeIfAbsent(layer, _ -> new ArrayList<>());
        }
    }

    CacheModel(Device device, CacheSettings settings) {
        this.settings = settings;
        this.cache = settings.build(device);
    }

    Request add() {
        return enter(cache.newSequence(), null, random.nextInt(100, 250));
    }

    /** The cache decides how much it reuses. Whatever that is must have been computed, and its attention is checked like any other. */
    Request add(String key, int... ids) {
        Request request =
                enter(cache.newSequence(key, ids), key, -100 - key.chars().sum() % 100);
        request.ids = IntStream.of(ids).boxed().toList();
        int reused = request.sequence.length();
        expect(reused % settings.pageSize() == 0 && reused < Math.max(1, ids.length), reused + " tokens were reused");
        for (int i = 0; i < reused; i++) {
            Token token = computed.get(seedAfter(request, i == 0 ? null : request.tokens.getLast(), ids[i]));
            expect(token != null, "token " + i + " was reused, but never computed");
            request.tokens.add(requireNonNull(token));
        }
        settings.owners().forEach(layer -> {
            write(request.pages(layer), 0, reused);
            release(request, layer);
        });
        hasReused |= reused > 0;
        return request;
    }

    Request fork(Request parent) {
        Request child = enter(parent.sequence.fork(), parent.key, parent.offset);
        child.tokens.addAll(parent.tokens);
        parent.pages.forEach((layer, pages) -> child.pages(layer).addAll(pages));
        return child;
    }

    /** A copy that has been in host memory. */
    Request swap(Request original) {
        try (SavedSequence saved = original.sequence.save()) {
            Request copy = enter(cache.restore(saved), null, original.offset);
            copy.tokens.addAll(original.tokens);
            original.pages.forEach(
                    (layer, pages) -> pages.forEach(page -> copy.pages(layer).add(page.map(_ -> new Object()))));
            return copy;
        }
    }

    void identify(Request request) {
        request.ids = request.tokens.stream().map(Token::id).toList();
        request.sequence.identify(request.tokens.stream().mapToInt(Token::id).toArray());
    }

    /** Whether every token that the next one would see is still held. */
    boolean canTruncate(Request request, int length) {
        return settings.owners().allMatch(layer -> {
            List<Optional<Object>> pages = request.pages(layer);
            int window = settings.layers().get(layer).window();
            int firstReleased = pages.indexOf(Optional.empty()) * settings.pageSize();
            return firstReleased < 0
                    || length <= firstReleased
                    || length - window >= (pages.lastIndexOf(Optional.empty()) + 1) * settings.pageSize();
        });
    }

    void truncate(Request request, int length) {
        request.sequence.truncate(length);
        request.ids = List.of();
        keep(request, length, List.of());
    }

    void free(Request request) {
        request.sequence.close();
        requests.remove(request);
    }

    /** The model cannot know whose pages a reused prefix has, so it counts them again. */
    void expectSameBookkeeping() {
        settings.owners().forEach(layer -> {
            long held = requests.stream()
                    .flatMap(request -> request.pages(layer).stream())
                    .flatMap(Optional::stream)
                    .distinct()
                    .count();
            long spare = cache.freePages(layer) - (settings.layers().get(layer).pages() - held);
            expect(
                    spare == 0 || (spare > 0 && hasReused && held > 0),
                    cache.freePages(layer) + " pages of layer " + layer + " are free, but " + held + " are in use");
        });
        requests.forEach(
                request -> expect(request.sequence.length() == request.length(), "a sequence has the wrong length"));
    }

    /** What a step does to its pages. */
    void reserve(Request request, int count) {
        settings.owners().filter(_ -> count > 0).forEach(layer -> {
            release(request, layer);
            write(request.pages(layer), request.length(), request.length() + count);
        });
    }

    /** A new token at {@code place}. Its id does not describe it if it is {@code moved} to another position. */
    Token tokenAfter(Request request, @Nullable Token parent, int place, boolean moved) {
        int id = place < request.ids.size() ? request.ids.get(place) : random.nextInt(VOCABULARY);
        long seed = moved || request.key == null ? random.nextLong() : seedAfter(request, parent, id);
        return computed.computeIfAbsent(seed, _ -> new Token(id, seed, new HashMap<>(), new HashMap<>()));
    }

    /** Leaves a request with its first {@code length} tokens and then these, and the pages for them. */
    void keep(Request request, int length, List<Token> added) {
        request.tokens.subList(length, request.length()).clear();
        request.tokens.addAll(added);
        int count = Math.ceilDiv(request.length(), settings.pageSize());
        request.pages
                .values()
                .forEach(pages -> pages.subList(count, pages.size()).clear());
    }

    @Override
    public void close() {
        cache.close();
    }

    private Request enter(Sequence sequence, @Nullable String key, int offset) {
        requests.add(new Request(sequence, key, offset));
        return requests.getLast();
    }

    private static long seedAfter(Request request, @Nullable Token parent, int id) {
        long before = parent == null
                ? requireNonNull(request.key).chars().asLongStream().reduce(1, (a, c) -> a << 8 | c)
                : parent.seed;
        return new SplittableRandom(before).nextLong() + id;
    }

    private void release(Request request, int index) {
        Layer layer = settings.layers().get(index);
        int behind = layer.window() < 0 ? 0 : request.length() - layer.window() - settings.rollback();
        for (int page = Math.ceilDiv(layer.first(), settings.pageSize()); page < behind / settings.pageSize(); page++) {
            request.pages(index).set(page, Optional.empty());
        }
    }

    /** A page that is written to is shared no more. */
    private void write(List<Optional<Object>> pages, int from, int to) {
        pages.subList(from / settings.pageSize(), pages.size()).clear();
        while (pages.size() * settings.pageSize() < to) {
            pages.add(Optional.of(new Object()));
        }
    }
}
