package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expectRefusal;

import io.eyewall.Device;
import io.eyewall.OutOfPagesException;
import io.eyewall.tools.check.CacheModel.Request;
import io.eyewall.tools.check.CacheSettings.Turning;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Random operations on a {@link CacheModel}. */
final class CacheWalk {
    private static final int OPERATIONS = 110;

    /** Their hashes are equal. */
    private static final List<String> KEYS = List.of("Aa", "BB");

    private final CacheModel model;
    private final Tensors tensors;
    private final SplittableRandom random;
    private final boolean hasKeys;

    private CacheWalk(CacheModel model, Tensors tensors, SplittableRandom random, boolean hasKeys) {
        this.model = model;
        this.tensors = tensors;
        this.random = random;
        this.hasKeys = hasKeys;
    }

    /** Without prefix reuse, the model knows exactly how many pages are free. */
    static void take(Device device, CacheSettings settings, boolean reusesPrefixes, SplittableRandom random) {
        try (CacheModel model = new CacheModel(device, settings);
                Tensors tensors = new Tensors(device, settings.dtype())) {
            CacheWalk walk = new CacheWalk(model, tensors, random, reusesPrefixes);
            for (int i = 0; i < OPERATIONS; i++) {
                walk.operate();
                model.expectSameBookkeeping();
            }
            List.copyOf(model.requests).forEach(model::free);
            model.expectSameBookkeeping();
        }
    }

    private void operate() {
        Request any = model.requests.isEmpty() ? add() : model.requests.get(random.nextInt(model.requests.size()));
        try {
            switch (random.nextInt(13)) {
                case 0, 1 -> add();
                case 2 -> model.fork(any);
                case 3, 4 -> model.free(any);
                case 5 -> truncate(any);
                case 6 -> {
                    if (any.key != null && random.nextBoolean()) {
                        model.identify(any);
                    } else {
                        model.swap(any);
                    }
                }
                default -> step(any);
            }
        } catch (OutOfPagesException e) {
            model.expectSameBookkeeping();
            model.free(any);
        }
    }

    /** Most prompts are all zeros up to some point. */
    private Request add() {
        return hasKeys
                ? model.add(
                        KEYS.get(random.nextInt(5) / 4),
                        IntStream.range(0, random.nextInt(60))
                                .map(_ -> random.nextInt(30) == 0 ? 1 : 0)
                                .toArray())
                : model.add();
    }

    private void truncate(Request request) {
        int target = Math.max(0, request.length() - random.nextInt(20));
        if (model.canTruncate(request, target)) {
            model.truncate(request, target);
        } else {
            expectRefusal(IllegalArgumentException.class, "released", () -> request.sequence.truncate(target));
        }
    }

    private void step(Request any) {
        List<Request> batch = model.requests.stream()
                .filter(_ -> random.nextInt(4) > 0)
                .limit(5)
                .toList();
        int[] counts = batch.stream()
                .mapToInt(_ -> random.nextInt(3) == 0 ? random.nextInt(40) : random.nextInt(4))
                .toArray();
        ModelStep step = new ModelStep(model, batch, counts);
        if (random.nextInt(4) == 0) {
            step.padded(random.nextInt(20));
        }
        List<CacheSettings.Layer> layers = model.settings.layers();
        if (layers.stream().anyMatch(layer -> layer.rotated() > 0) && random.nextInt(6) == 0) {
            int axes = layers.stream().anyMatch(layer -> layer.turning() == Turning.SECTIONS) ? 3 : 1;
            step.at(IntStream.range(0, axes)
                    .mapToObj(
                            _ -> random.ints(IntStream.of(counts).sum(), 0, 200).toArray())
                    .toArray(int[][]::new));
        }
        if (random.nextInt(4) == 0) {
            step.inTrees(
                    Arrays.stream(counts).mapToObj(this::tree).toArray(int[][]::new),
                    Arrays.stream(counts)
                            .map(count -> random.nextInt(-1, count))
                            .toArray());
        }
        switch (random.nextInt(7)) {
            case 0 ->
                step.abandon(random.nextInt((int) model.settings.owners().count()), random.nextBoolean(), tensors);
            case 1 -> step.run(tensors, () -> model.free(any));
            default -> step.run(tensors);
        }
    }

    private int[] tree(int tokens) {
        return IntStream.range(0, tokens)
                .map(token -> Math.max(-1, token - 1 - random.nextInt(3)))
                .toArray();
    }
}
