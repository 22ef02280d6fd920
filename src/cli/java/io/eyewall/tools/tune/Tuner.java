package io.eyewall.tools.tune;

import io.eyewall.Device;
import io.eyewall.DeviceException;
import io.eyewall.Kernels;
import io.eyewall.Result;
import io.eyewall.spi.Workbench;
import io.eyewall.spi.Workbench.Kind;
import io.eyewall.spi.Workbench.Listing;
import io.eyewall.spi.Workbench.Tile;
import io.eyewall.tools.bench.Measurement;
import io.eyewall.tools.bench.Spec;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.LoadedCase;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.StringJoiner;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;

/** Searches a device's prefill and decode tiles for one head size, starting from its shipped profile. */
public final class Tuner {
    private final Listing device;
    private final Kernels kind;
    private final int headSize;
    private final Path scratch;
    private final Consumer<String> log;
    private final Map<String, Climb> climbs = new LinkedHashMap<>();
    private int turn;

    /** {@code scratch} is a {@code .properties} file to write candidates to. {@code log} hears of each. */
    public Tuner(Listing device, Kernels kind, int headSize, Path scratch, Consumer<String> log) {
        this.device = device;
        this.kind = kind;
        this.headSize = headSize;
        this.scratch = scratch;
        this.log = log;
        Function<String, Optional<Tile>> shipped =
                kernel -> Workbench.load().tile(device.shippedProfile(), kernel, headSize);
        boolean small = device.kind().isCpu();
        String prefill = small
                ? "prefill:s=1024,h=4,dtype=f32"
                : kind == Kernels.EMITTED ? "prefill:b=4,s=4096,h=16" : "prefill:s=4096,h=16,dtype=f16";
        String decode = "decode:h=32,hkv=8,page=16," + (small ? "b=4,s=1024" : "b=32,s=4096");
        for (String kernel : kernels(each -> shipped.apply(each).isPresent())) {
            Spec spec = Spec.parse((kernel.endsWith("decode") ? decode : prefill + ",causal=true") + ",d=" + headSize);
            climbs.put(kernel, new Climb(shipped.apply(kernel).orElseThrow(), tile -> millis(kernel, tile, spec)));
        }
    }

    /** The keys of the two that the timed cases run on. */
    private List<String> kernels(Predicate<String> isShipped) {
        if (device.kind() == Kind.CPU) {
            return List.of("cpu.prefill", "cpu.decode");
        }
        if (kind == Kernels.JAVA) {
            return device.kind() == Kind.TORNADO_CUDA && isShipped.test("tornado.mma")
                    ? List.of("tornado.mma", "tornado.mma.decode")
                    : List.of("tornado.prefill", "tornado.decode");
        }
        if (device.name().startsWith("tornado-opencl")) {
            return isShipped.test("opencl.mma")
                    ? List.of("opencl.mma", "opencl.mma.decode")
                    : List.of("opencl.general", "opencl.general.decode");
        }
        return List.of(isShipped.test("cuda.wgmma") ? "cuda.wgmma" : "cuda.mma", "cuda.mma.decode");
    }

    public boolean isDone() {
        return climbs.values().stream().allMatch(Climb::isDone);
    }

    public boolean hasTriedEach() {
        return turn >= climbs.size();
    }

    /** Tries one more tile, for each kernel in turn. */
    public void step() {
        List<Climb> open =
                climbs.values().stream().filter(climb -> !climb.isDone()).toList();
        open.get(turn++ % open.size()).step();
    }

    /** The text of a profile with the best tiles so far. */
    public String profile() {
        climbs.forEach((kernel, climb) -> {
            if (!climb.hasTime()) {
                throw new DeviceException("no tile of " + kernel + " gave a right result in the time: see --verbose");
            }
        });
        return profile(bestTiles());
    }

    private Map<String, Tile> bestTiles() {
        Map<String, Tile> tiles = new LinkedHashMap<>();
        climbs.forEach((kernel, climb) -> tiles.put(kernel, climb.best()));
        return tiles;
    }

    private String profile(Map<String, Tile> tiles) {
        StringJoiner lines = new StringJoiner("\n", "", "\n")
                .add("version = 1")
                .add("extends = " + device.shippedProfile())
                .add("source = measured by eyewall tune on " + device.hardware().replaceAll("[^\\p{Alnum}()-]+", " "));
        tiles.forEach((kernel, tile) -> lines.add(entry(kernel, tile)));
        return lines.toString();
    }

    private String entry(String kernel, Tile tile) {
        return String.format(
                Locale.ROOT,
                "%s.d%d = rows=%d keys=%d threads=%d stages=%d resident=%d",
                kernel,
                headSize,
                tile.rows(),
                tile.keys(),
                tile.threads(),
                tile.stages(),
                tile.resident());
    }

    private OptionalDouble millis(String kernel, Tile tile, Spec spec) {
        Map<String, Tile> tiles = bestTiles();
        tiles.put(kernel, tile);
        String entry = entry(kernel, tile);
        try {
            Files.writeString(scratch, profile(tiles));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        try (Device opened = Device.open(device.name(), scratch.toString(), kind)) {
            Measurement measured = Measurement.take(opened, spec);
            if (!measured.accuracy().holds() || !isRightAtEdges(opened, kernel.endsWith("decode"))) {
                log.accept(entry + ": dropped, as its result is wrong");
                return OptionalDouble.empty();
            }
            log.accept(String.format(Locale.ROOT, "%s: %.4f ms", entry, measured.medianMillis()));
            return OptionalDouble.of(measured.medianMillis());
        } catch (IllegalArgumentException | DeviceException e) {
            log.accept(
                    entry + ": dropped, as " + String.valueOf(e.getMessage()).replace("profile " + scratch + ": ", ""));
            return OptionalDouble.empty();
        }
    }

    /** The timed case fills whole tiles. */
    private boolean isRightAtEdges(Device opened, boolean decode) {
        CaseMaker maker = new CaseMaker()
                .heads(6, 2, headSize)
                .keys(333, 0, 701)
                .paged(8)
                .causal()
                .option("window", "500,0");
        Case source = (decode ? maker.queries(1, 1, 2) : maker.queries(101, 1, 37)).make(Arena.ofAuto(), 1);
        try (LoadedCase loaded = new LoadedCase(opened, source);
                Result result = loaded.forward()) {
            return Accuracy.of(source, result).holds();
        }
    }
}
