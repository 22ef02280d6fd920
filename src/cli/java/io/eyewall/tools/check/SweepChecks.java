package io.eyewall.tools.check;

import io.eyewall.DType;
import io.eyewall.Device;
import io.eyewall.Scope;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.CaseMaker.Extra;
import io.eyewall.tools.cases.Custom;
import io.eyewall.tools.cases.LoadedCase;
import io.eyewall.tools.check.Check.Devices;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Every kernel over every number of blocks up to twice its longest period, whole and cut short. A loop's stages, its FP8 carry
 * and its merge each come round at their own counts, and a fault may show at just one. Each count is a sequence of one batch.
 */
final class SweepChecks {
    /** As a plan describes a kernel's tile. */
    private static final Pattern TILE = Pattern.compile("(\\d+) rows x (\\d+) keys, \\d+ threads, (\\d+) stages");

    private static final int FP8_CARRY_BLOCKS = 6;

    /** What the widest merge takes in one round. */
    private static final int MERGE_PARTS = 68;

    /** Beyond any decode tile. On a CPU, the reference for a whole tile would take too long. */
    private static final int FEW_ROWS = 40;

    private SweepChecks() {}

    private record Tile(int rows, int keys, int stages) {
        /** A ring of stages is back in its first state after two rounds, as its barriers have two phases. */
        int[] lengths(int otherPeriod) {
            return SweepChecks.lengths(keys, 2 * Math.max(2 * stages, otherPeriod) + 1);
        }
    }

    static List<Check> all() {
        List<Check> checks = new ArrayList<>();
        for (int[] sizes : new int[][] {{64, 64}, {128, 128}, {192, 128}, {192, 192}, {256, 256}}) {
            checks.add(forward(
                    "head sizes " + sizes[0] + " and " + sizes[1],
                    sizes[0] == 64 ? Devices.ALL : Devices.GPU,
                    () -> new CaseMaker().heads(1, 1, sizes[0], sizes[1])));
        }
        for (int size : List.of(64, 128, 256)) {
            checks.add(forward(
                    "FP8, head size " + size,
                    size == 64 ? Devices.ALL : Devices.GPU,
                    () -> plain(size).option("fp8", true)));
            checks.add(forward(
                    "a bias and a mask, head size " + size,
                    Devices.GPU,
                    () -> plain(size).with(Extra.BIAS).with(Extra.MASK)));
            for (boolean deterministic : List.of(false, true)) {
                checks.add(backward(
                        "head size " + size + (deterministic ? ", deterministic" : ""),
                        size == 64 ? Devices.ALL : deterministic ? Devices.CUDA : Devices.GPU,
                        () -> plain(size).option("deterministic", deterministic)));
            }
        }
        for (String format : List.of("fp8", "fp4")) {
            checks.add(forward(
                    "an " + format + " cache", Devices.GPU, () -> plain(128).option("kv-format", format)));
            checks.add(forward("MLA in " + format, Devices.GPU, () -> latent().option("kv-format", format)));
        }
        checks.addAll(List.of(
                forward(
                        "pages of 16",
                        Devices.GPU,
                        () -> plain(128).dtype(DType.F16).paged(16)),
                forward("pages of 19", Devices.GPU, () -> plain(128).paged(19)),
                forward("ALiBi", Devices.GPU, () -> plain(128).with(Extra.ALIBI)),
                forward(
                        "FP8 with a bias",
                        Devices.GPU,
                        () -> plain(128).option("fp8", true).with(Extra.BIAS)),
                forward("F32", Devices.GPU, () -> plain(128).dtype(DType.F32)),
                forward("F32, head size 192", Devices.GPU, () -> plain(192).dtype(DType.F32)),
                forward("head size 512", Devices.GPU, () -> plain(512)),
                forward("MLA", Devices.GPU, SweepChecks::latent),
                forward("MLA's records", Devices.GPU, () -> latent().records()),
                forward("MLA with ALiBi", Devices.GPU, () -> latent().with(Extra.ALIBI)),
                forward("sparse MLA", Devices.GPU, () -> latent().sparse(1024, false)),
                forward(
                        "sparse",
                        Devices.GPU,
                        () -> new CaseMaker().heads(4, 1, 128).sparse(1024, false)),
                backward("a bias", Devices.GPU, () -> plain(128).with(Extra.BIAS)),
                backward("F32", Devices.GPU, () -> plain(64).dtype(DType.F32)),
                backward("F32, head size 128", Devices.CUDA, () -> plain(128).dtype(DType.F32)),
                backward(
                        "F32, head sizes 192 and 128",
                        Devices.CUDA,
                        () -> plain(192).heads(1, 1, 192, 128).dtype(DType.F32)),
                backward("F32, head size 256", Devices.CUDA, () -> plain(256).dtype(DType.F32)),
                backward("a learned table", Devices.GPU, () -> plain(128).with(Custom.relativeBias(1, 200, true))),
                backward("head size 512", Devices.CUDA, () -> plain(512)),
                new Check("sweep: backward, every length of a list of keys", SweepChecks::lists),
                new Check("sweep: every number of splits", SweepChecks::splits),
                new Check("sweep: one processor's items follow each other", Devices.CUDA, SweepChecks::manyItems)));
        return checks;
    }

    private static CaseMaker plain(int size) {
        return new CaseMaker().heads(1, 1, size);
    }

    private static CaseMaker latent() {
        return new CaseMaker().latent(16).paged(64);
    }

    /** With as many queries as fill a tile for many, and then with two. */
    private static Check forward(String name, Devices devices, Supplier<CaseMaker> variant) {
        return new Check("sweep: " + name, devices, device -> {
            for (int probe : List.of(FEW_ROWS, 2)) {
                Tile tile =
                        tiles(device, variant.get(), probe, LoadedCase::plan).getFirst();
                CaseMaker maker = variant.get().option("splits", 1);
                int[] keys = tile.lengths(name.startsWith("FP8") ? FP8_CARRY_BLOCKS : 0);
                int queries = probe == 2 ? 2 : Math.max(1, rows(device, tile) / maker.queryHeads());
                Expectations.expectEachSequenceAccurate(
                        device, maker.queries(repeated(queries, keys)).keys(keys));
                // On their own, as they make the outputs large, and with them the error allowed.
                Expectations.expectEachSequenceAccurate(
                        device, maker.peaks().queries(repeated(Math.min(queries, FEW_ROWS), keys)));
                Expectations.expectAccurate(
                        device, windowed(variant.get().option("splits", 1), queries, queries, tile.keys));
            }
        });
    }

    /** Each side meets the other's tokens in blocks, so first the keys vary, and then the queries. */
    private static Check backward(String name, Devices devices, Supplier<CaseMaker> variant) {
        return new Check("sweep: backward, " + name, devices, device -> {
            List<Tile> tiles = tiles(device, variant.get().backward(), FEW_ROWS, LoadedCase::planBackward);
            int[] keys = tiles.getFirst().lengths(0);
            Expectations.expectEachSequenceAccurate(
                    device,
                    variant.get()
                            .backward()
                            .queries(repeated(rows(device, tiles.getFirst()), keys))
                            .keys(keys)
                            .raggedKeys());
            int[] queries = tiles.getLast().lengths(0);
            Expectations.expectEachSequenceAccurate(
                    device,
                    variant.get()
                            .backward()
                            .queries(queries)
                            .keys(repeated(rows(device, tiles.getLast()), queries))
                            .raggedKeys());
            int rows = tiles.stream().mapToInt(Tile::rows).max().orElseThrow();
            int block = tiles.stream().mapToInt(Tile::keys).max().orElseThrow();
            Expectations.expectAccurate(device, windowed(variant.get().backward(), 2 * (rows + block), rows, block));
        });
    }

    /** A tile of so many rows meets blocks that its window cuts on either side, and between them one that needs no mask. */
    private static CaseMaker windowed(CaseMaker maker, int queries, int rows, int block) {
        int left = rows + 2 * block;
        return maker.uniform(1, queries, queries + left + 5).option("window", left + ",0");
    }

    /** The queries' side takes a list in blocks, and the keys' side in tiles. */
    private static void lists(Device device) {
        Supplier<CaseMaker> sparse =
                () -> new CaseMaker().heads(2, 1, 64).sparse(2048, false).backward();
        List<Tile> tiles = tiles(device, sparse.get(), 2, LoadedCase::planBackward);
        int[] keys = IntStream.concat(
                        IntStream.of(tiles.getFirst().lengths(0)), IntStream.of(lengths(tiles.getLast().rows, 3)))
                .toArray();
        Expectations.expectEachSequenceAccurate(
                device, sparse.get().queries(repeated(2, keys)).keys(keys).raggedKeys());
    }

    /** A sequence gets one piece for each of its blocks. */
    private static void splits(Device device) {
        int parts = 2 * (Devices.CUDA.obstacle(device).isEmpty() ? MERGE_PARTS : 8) + 1;
        int[] keys = lengths(tiles(device, plain(64), 2, LoadedCase::plan).getFirst().keys, parts);
        Expectations.expectEachSequenceAccurate(
                device,
                plain(64).queries(repeated(2, keys)).keys(keys).raggedKeys().option("splits", parts));
    }

    /** A persistent block starts each item wherever the last one left its stages and its carry. */
    private static void manyItems(Device device) {
        int[] keys = new SplittableRandom(1).ints(300, 0, 1000).toArray();
        for (boolean fp8 : List.of(false, true)) {
            Expectations.expectEachSequenceAccurate(
                    device,
                    plain(64)
                            .option("fp8", fp8)
                            .queries(repeated(33, keys))
                            .keys(keys)
                            .raggedKeys()
                            .option("splits", 1));
        }
    }

    private static List<Tile> tiles(Device device, CaseMaker maker, int queries, Function<LoadedCase, Object> planner) {
        try (Scope _ = device.scope();
                LoadedCase loaded =
                        new LoadedCase(device, maker.uniform(1, queries, 9).make(Arena.ofAuto(), 1))) {
            return TILE.matcher(planner.apply(loaded).toString())
                    .results()
                    .map(tile -> new Tile(
                            Integer.parseInt(tile.group(1)),
                            Integer.parseInt(tile.group(2)),
                            Integer.parseInt(tile.group(3))))
                    .toList();
        }
    }

    private static int rows(Device device, Tile tile) {
        return Devices.GPU.obstacle(device).isPresent() ? FEW_ROWS : Math.max(FEW_ROWS, tile.rows);
    }

    /** Each count of blocks twice: whole, and with a last block that holds one token, half, or all but one. */
    private static int[] lengths(int block, int counts) {
        int[] tails = {1, block / 2 + 1, block - 1};
        return IntStream.rangeClosed(1, counts)
                .flatMap(n -> IntStream.of(n * block, (n - 1) * block + tails[(n + 1) % tails.length]))
                .toArray();
    }

    private static int[] repeated(int value, int[] forEach) {
        return Arrays.stream(forEach).map(_ -> value).toArray();
    }
}
