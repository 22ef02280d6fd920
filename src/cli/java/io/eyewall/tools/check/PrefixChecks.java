package io.eyewall.tools.check;

import static io.eyewall.tools.check.CacheChecks.plain;
import static io.eyewall.tools.check.Expectations.expect;
import static io.eyewall.tools.check.Expectations.expectRefusal;

import io.eyewall.Device;
import io.eyewall.tools.check.CacheModel.Request;
import io.eyewall.tools.check.CacheSettings.Layer;
import io.eyewall.tools.check.CacheSettings.Turning;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** How much of a prompt a cache reuses. {@link CacheWalk} checks only that what it reuses is right. */
final class PrefixChecks {
    private PrefixChecks() {}

    static List<Check> all() {
        return List.of(
                new Check(
                        "cache: a prompt starts from its longest prefix under its own key",
                        Tensors.with(PrefixChecks::longest)),
                new Check(
                        "cache: the least recently used prefix is evicted first", Tensors.with(PrefixChecks::eviction)),
                new Check(
                        "cache: a prefix is reused under a window, and generated tokens too",
                        Tensors.with(PrefixChecks::conversation)));
    }

    private static void longest(Device device, Tensors tensors) {
        try (CacheModel model = new CacheModel(device, plain(2, Layer.of(64, 40).rotary(64, Turning.HALVES)))) {
            serve(model, tensors, 0, "Aa", 1, 1, 0, 31, 5, 6, 7);
            serve(model, tensors, 6, "Aa", 1, 1, 0, 31, 5, 6, 8, 9);
            serve(model, tensors, 4, "Aa", 1, 1, 0, 31, 5, 6);
            serve(model, tensors, 0, "BB", 1, 1, 0, 31, 5, 6, 7); // the two keys have one hash
            serve(model, tensors, 2, "Aa", 1, 1, 1, 0, 5, 6, 7); // so have the second pages, in either order
            serve(model, tensors, 2, "Aa", 1, 1, 31, 0, 5, 6, 7);

            Request moved = model.add("moved", 1, 2, 3, 4, 5, 6, 7);
            new ModelStep(model, List.of(moved), 7)
                    .at(new int[] {0, 1, 2, 9, 4, 5, 6})
                    .run(tensors);
            serve(model, tensors, 2, "moved", 1, 2, 3, 4, 5, 6, 7);
        }
    }

    private static void eviction(Device device, Tensors tensors) {
        try (CacheModel model = new CacheModel(device, plain(4, Layer.of(64, 7)))) {
            for (int first = 0; first < 300; first += 100) {
                serve(model, tensors, 0, "", run(first, 9));
            }
            serve(model, tensors, 8, "", run(0, 9));
            serve(model, tensors, 0, "", run(300, 13)); // three of its pages must be evicted ones
            for (int[] expected : new int[][] {{0, 8}, {100, 0}, {200, 4}, {300, 8}}) {
                int reused = model.add("", run(expected[0], 9)).length();
                expect(reused == expected[1], reused + " tokens are left of the prompt from " + expected[0]);
            }
        }
    }

    private static void conversation(Device device, Tensors tensors) {
        try (CacheModel model = new CacheModel(device, plain(4, Layer.of(64, 20).window(6, 2)))) {
            Request first = model.add("", run(0, 10));
            for (int count : new int[] {10, 1, 7, 1, 1, 1}) {
                new ModelStep(model, List.of(first), count).run(tensors);
            }
            expectRefusal(IllegalArgumentException.class, "another id", () -> first.sequence.identify(run(1, 21)));
            model.identify(first);
            model.free(first);
            int[] said = first.tokens.stream().mapToInt(CacheModel.Token::id).toArray();
            serve(model, tensors, 20, "", Arrays.copyOf(said, 30));
            serve(model, tensors, 8, "", Arrays.copyOf(said, 14)); // the third page fell behind before it had ids
        }
    }

    private static void serve(CacheModel model, Tensors tensors, int reused, String key, int... ids) {
        Request request = model.add(key, ids);
        expect(
                request.length() == reused,
                request.length() + " of " + Arrays.toString(ids) + " were reused, not " + reused);
        new ModelStep(model, List.of(request), ids.length - reused).run(tensors);
        model.free(request);
        model.expectSameBookkeeping();
    }

    private static int[] run(int first, int count) {
        return IntStream.range(first, first + count).toArray();
    }
}
