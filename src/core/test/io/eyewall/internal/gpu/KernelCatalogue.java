package io.eyewall.internal.gpu;

import io.eyewall.DType;
import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Codes;
import io.eyewall.internal.memory.Coding;
import io.eyewall.internal.memory.HostStorage;
import io.eyewall.internal.memory.Records;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.memory.View;
import io.eyewall.internal.plan.Phase;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Sweep;
import io.eyewall.internal.problem.Dropout;
import io.eyewall.internal.problem.Heads;
import io.eyewall.internal.problem.Indices;
import io.eyewall.internal.problem.Layout;
import io.eyewall.internal.problem.Problem;
import io.eyewall.internal.problem.Scoring;
import io.eyewall.internal.problem.Splitting;
import io.eyewall.internal.problem.Totals;
import io.eyewall.internal.problem.Visibility;
import io.eyewall.internal.score.SampleSteps;
import io.eyewall.internal.score.ScoreSteps;
import io.eyewall.kernels.ptx.CentreKeys;
import io.eyewall.kernels.ptx.CopyRows;
import io.eyewall.kernels.ptx.DecodePages;
import io.eyewall.kernels.ptx.EncodeRows;
import io.eyewall.kernels.ptx.GeneralBackward;
import io.eyewall.kernels.ptx.ListKeys;
import io.eyewall.kernels.ptx.MmaBackward;
import io.eyewall.kernels.ptx.MoveRows;
import io.eyewall.kernels.ptx.PeakProducts;
import io.eyewall.kernels.ptx.QueryPasses;
import io.eyewall.kernels.ptx.Remainders;
import io.eyewall.kernels.ptx.ResultMerge;
import io.eyewall.kernels.ptx.SplitMerge;
import io.eyewall.kernels.ptx.attention.Variant;
import io.eyewall.kernels.ptx.emit.Source;
import io.eyewall.kernels.ptx.emit.Target;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The kernels that a GPU of some architecture would be given, for each type, head size and score step. */
public final class KernelCatalogue {
    private static final Visibility ALL = new Visibility(Visibility.OPEN, Visibility.OPEN, null);
    private static final Visibility CAUSAL = new Visibility(Visibility.OPEN, 0, null);

    private static final View ONE_INT =
            View.contiguous(HostStorage.wrap(MemorySegment.ofArray(new int[1])), DType.I32, 1, 1);

    private KernelCatalogue() {}

    public record Entry(String name, Supplier<Source> source) {}

    public static List<Entry> of(Profile profile, Target attention) {
        Unit unit = new Unit(attention, "");
        Target target = attention.plain();
        List<Entry> entries = new ArrayList<>();
        problems(profile, target).forEach((name, problem) -> {
            Set<KernelChoice> seen = new HashSet<>();
            Iterator<String> uses = List.of("PREFILL", "DECODE", "DECODED").iterator();
            for (KernelChoice choice : KernelChoice.all(problem, profile, unit)) {
                String use = uses.next();
                if (seen.add(choice)) {
                    entries.add(new Entry(name + "-" + choice.family() + "-" + use, () -> choice.emit()));
                }
            }
        });
        for (DType dtype : List.of(DType.BF16, DType.F16, DType.F32)) {
            entries.add(new Entry("split-merge-" + dtype, () -> SplitMerge.emit(dtype, 128, target)));
            for (int run : List.of(1, 8)) {
                ResultMerge.Form form =
                        new ResultMerge.Form(List.of(DType.F32, dtype, dtype, dtype, dtype, dtype), run);
                entries.add(new Entry("result-merge-" + dtype + "-" + run, () -> ResultMerge.emit(form, target)));
            }
            entries.add(new Entry("add-" + dtype, () -> CopyRows.adding(dtype, target)));
            entries.add(new Entry("centres-" + dtype, () -> CentreKeys.find(dtype, target)));
            entries.add(new Entry("shifts-" + dtype, () -> CentreKeys.shift(dtype, target)));
            Records records = new Records(dtype == DType.F16 ? Coding.FP4 : Coding.FP8, 128, 72);
            entries.add(new Entry("decode-pages-" + dtype, () -> DecodePages.emit(dtype, records, target)));
            entries.add(new Entry("move-" + dtype, () -> MoveRows.emit(dtype, dtype, target)));
        }
        for (DType dtype : List.of(DType.BOOL, DType.F16, DType.I32)) {
            entries.add(new Entry("copy-" + dtype, () -> CopyRows.emit(dtype, dtype, target)));
        }
        for (DType small : List.of(DType.E4M3, DType.E5M2, DType.E2M1)) {
            entries.add(new Entry("convert-to-" + small, () -> CopyRows.emit(DType.F16, small, target)));
            entries.add(new Entry("convert-from-" + small, () -> CopyRows.emit(small, DType.BF16, target)));
        }
        for (EncodeRows.Form form : encodings(target)) {
            entries.add(new Entry(
                    "encode-%s-%s-d%d-%b"
                            .formatted(form.source(), form.codes().coding(), form.dim(), form.transposed()),
                    () -> EncodeRows.emit(form, target)));
        }
        addBackward(entries, profile, unit);
        for (DType dtype :
                target.isOpenCl() ? List.<DType>of() : List.of(DType.F32, DType.BF16, DType.F16, DType.E4M3)) {
            entries.add(new Entry(
                    "peak-" + dtype, () -> PeakProducts.emit(PeakProducts.multiplied(dtype, target), target)));
        }
        entries.add(new Entry("list-keys", () -> ListKeys.emit(target)));
        return entries;
    }

    private static void addBackward(List<Entry> entries, Profile profile, Unit unit) {
        Target target = unit.target().plain();
        boolean everySize = target.hasWarpgroups() || target.isOpenCl();
        Scoring causal = new Scoring(1, 0, false, false, CAUSAL, ScoreSteps.NONE);
        Scoring stepped = new Scoring(1, 30, true, true, CAUSAL, SampleSteps.biasAndMask(), Dropout.of(0.1, 1));
        Map<String, Problem> problems = new LinkedHashMap<>();
        for (int size : everySize ? List.of(64, 128, 256) : List.of(128, 256)) {
            problems.put("d" + size, problem(new Heads(DType.BF16, 1, 1, size, size), 0, causal));
            if (everySize) {
                problems.put("d" + size + "-stepped", problem(new Heads(DType.F16, 1, 1, size, size), 0, stepped));
            }
        }
        for (int size : hasF32Tiles(profile, target) ? List.of(64, 128, 256) : List.of(128)) {
            problems.put("d" + size + "-f32", problem(new Heads(DType.F32, 1, 1, size, size), 0, causal));
        }
        problems.put("d512", problem(new Heads(DType.BF16, 1, 1, 512, 512), 0, causal));
        problems.put("d128-sparse", sparse(problem(new Heads(DType.BF16, 1, 1, 128, 128), 0, causal)));
        problems.put(
                "d128-learned",
                problem(
                        new Heads(DType.BF16, 1, 1, 128, 128),
                        0,
                        new Scoring(1, 0, false, false, CAUSAL, SampleSteps.relativeBias())));
        problems.forEach((name, problem) -> {
            List<View> learned =
                    name.endsWith("learned") ? problem.scoring().steps().scoreTables() : List.of();
            Totals totals = Totals.of(problem, Rows.of("k", ONE_INT.expanded(4)), learned, null);
            Stream.of(true, !totals.isEmpty())
                    .flatMap(deterministic -> Sweep.of(totals, false, !problem.isSparse()).stream()
                            .map(sweep -> GradientChoice.of(problem, totals, sweep, deterministic, profile, unit)))
                    .collect(Collectors.toMap(
                            GradientChoice::variant, choice -> choice, (first, _) -> first, LinkedHashMap::new))
                    .values()
                    .forEach(choice -> entries.add(new Entry(
                            "backward-%s-%s-%s%s%s"
                                    .formatted(
                                            name,
                                            choice.family(),
                                            choice.variant().side(),
                                            choice.variant().fused()
                                                    ? "-" + choice.variant().fusion()
                                                    : "",
                                            choice.variant().sweep().use() == Totals.Use.NONE
                                                    ? ""
                                                    : "-"
                                                            + choice.variant()
                                                                    .sweep()
                                                                    .use()),
                            () -> choice.emit())));
        });
        entries.add(new Entry("backward-total", () -> CopyRows.ofTotal(DType.BF16, target)));
        Variant variant = KernelChoice.of(problems.get("d128"), Phase.PREFILL, profile, unit)
                .variant();
        entries.add(new Entry("backward-prepare", () -> QueryPasses.prepare(variant, !target.isOpenCl(), target)));
        Variant ofChunks =
                Variant.of(problem(new Heads(DType.F16, 1, 1, 128, 128), 0, stepped), Remainders.TILE, false);
        entries.add(new Entry("backward-remainders", () -> GeneralBackward.remainders(ofChunks, target)));
        if (hasF32Tiles(profile, target)) {
            Variant single =
                    Variant.of(problem(new Heads(DType.F32, 1, 1, 256, 256), 0, stepped), Remainders.TILE, false);
            entries.add(new Entry("backward-remainders-f32", () -> MmaBackward.remainders(single, target)));
        }
        if (!target.isOpenCl()) {
            entries.add(new Entry("backward-finish", () -> QueryPasses.finish(variant, target)));
        }
        entries.add(new Entry("backward-sinks", () -> QueryPasses.sinks(variant, target)));
    }

    private static Map<String, Problem> problems(Profile profile, Target target) {
        Map<String, Problem> problems = new LinkedHashMap<>();
        for (int[] sizes : new int[][] {{64, 64}, {128, 128}, {256, 256}, {192, 128}, {192, 192}, {72, 72}}) {
            Heads heads = new Heads(DType.BF16, 1, 1, sizes[0], sizes[1]);
            String name = "d" + sizes[0] + "-" + sizes[1];
            problems.put(name + "-causal", problem(heads, 0, new Scoring(1, 0, false, false, CAUSAL, ScoreSteps.NONE)));
            problems.put(
                    name + "-paged-softcap-alibi",
                    problem(heads, 16, new Scoring(1, 30, true, true, CAUSAL, ScoreSteps.NONE)));
            if (target.hasWarpgroups() || sizes[0] == 128) {
                problems.put(
                        name + "-programs",
                        problem(heads, 0, new Scoring(1, 0, false, false, CAUSAL, SampleSteps.biasAndMask())));
                problems.put(
                        name + "-f16",
                        problem(
                                new Heads(DType.F16, 1, 1, sizes[0], sizes[1]),
                                0,
                                new Scoring(1, 0, false, false, ALL, ScoreSteps.NONE)));
            }
        }
        Scoring plain = new Scoring(1, 0, false, false, ALL, ScoreSteps.NONE);
        Scoring stepped = new Scoring(1, 30, true, true, CAUSAL, ScoreSteps.NONE);
        for (int size : List.of(64, 128, 256)) {
            Heads heads = new Heads(DType.BF16, 1, 1, size, size);

            problems.put("d" + size + "-fp8", inFp8(heads, plain, profile, target));
            problems.put("d" + size + "-fp4-cache", problem(heads.storedAs(Coding.FP4), 16, stepped));
            if (target.hasWarpgroups() || size == 128) {
                problems.put("d" + size + "-fp8-softcap-alibi", inFp8(heads, stepped, profile, target));
                problems.put(
                        "d" + size + "-fp8-programs",
                        inFp8(heads, new Scoring(1, 0, false, false, ALL, SampleSteps.biasAndMask()), profile, target));
                problems.put(
                        "d" + size + "-fp8-cache",
                        problem(new Heads(DType.F16, 1, 1, size, size, Coding.FP8), 3, plain));
            }
        }
        Heads latent = new Heads(DType.BF16, 1, 1, Sizes.LATENT, Sizes.LATENT_VALUES);
        for (Coding coding : List.of(Coding.NONE, Coding.FP8, Coding.FP4, Coding.FLASH_MLA)) {
            problems.put("mla-" + coding, problem(latent.storedAs(coding), 64, plain));
            if (target.hasWarpgroups()) {
                problems.put(
                        "mla-sparse-" + coding,
                        sparse(problem(
                                latent.storedAs(coding), 3, new Scoring(1, 30, false, true, CAUSAL, ScoreSteps.NONE))));
            }
        }
        problems.put(
                "mla-sparse-programs",
                sparse(problem(latent, 0, new Scoring(1, 0, true, false, ALL, SampleSteps.biasAndMask()))));
        problems.put(
                "mla-f32-records",
                problem(new Heads(DType.F32, 1, 1, Sizes.LATENT, Sizes.LATENT_VALUES, Coding.FLASH_MLA), 0, plain));
        problems.put(
                "d128-sparse-fp8-cache",
                sparse(problem(new Heads(DType.BF16, 1, 1, 128, 128, Coding.FP8), 16, stepped)));
        problems.put(
                "d128-dropout",
                problem(
                        new Heads(DType.BF16, 1, 1, 128, 128),
                        0,
                        new Scoring(1, 0, false, false, CAUSAL, ScoreSteps.NONE, Dropout.of(0.1, 1))));
        problems.put("d512-causal", problem(new Heads(DType.BF16, 1, 1, 512, 512), 16, stepped));
        problems.put("d512-f32", problem(new Heads(DType.F32, 1, 1, 512, 512), 0, plain));
        problems.put("d512-fp8", problem(new Heads(DType.F32, 1, 1, 512, 512, Coding.FP8_BLOCKS), Coding.BLOCK, plain));
        problems.put("d128-f32-fp4-cache", problem(new Heads(DType.F32, 1, 1, 128, 128, Coding.FP4), 16, plain));
        problems.put("d128-pages-of-19", problem(new Heads(DType.BF16, 1, 1, 128, 128), 19, plain));
        for (int size : hasF32Tiles(profile, target) ? List.of(64, 128, 256) : List.of(128)) {
            problems.put("d" + size + "-f32", problem(new Heads(DType.F32, 1, 1, size, size), 0, plain));
        }
        if (target.hasWarpgroups()) {
            problems.put("d328-264", problem(new Heads(DType.BF16, 1, 1, 328, 264), 0, plain));
            problems.put(
                    "d512-wide-programs",
                    problem(
                            new Heads(DType.BF16, 1, 1, 512, 512),
                            0,
                            new Scoring(1, 0, false, false, ALL, SampleSteps.biasAndMask())));
        }
        problems.put(
                "d512-programs",
                problem(
                        new Heads(DType.F16, 1, 1, 512, 512),
                        3,
                        new Scoring(1, 5, true, true, ALL, SampleSteps.biasAndMask())));
        return problems;
    }

    private static boolean hasF32Tiles(Profile profile, Target target) {
        return profile.find(Family.prefix(target) + ".mma.f32", 1).isPresent();
    }

    private static List<EncodeRows.Form> encodings(Target target) {
        Coding blocks = target.hasWarpgroups() ? Coding.FP8_TILES : Coding.FP8_BLOCKS;
        return List.of(
                new EncodeRows.Form(DType.BF16, 256, true, new Codes(blocks, 512, 1, 128), false, true),
                new EncodeRows.Form(DType.BF16, 128, true, new Codes(blocks, 512, 1, 1), target.hasWarpgroups(), false),
                new EncodeRows.Form(DType.F16, 128, true, new Codes(blocks, 512, 1, 128), false, true),
                new EncodeRows.Form(DType.E4M3, 72, false, new Codes(blocks, 512, 1, 1), false, false),
                new EncodeRows.Form(DType.F32, 512, true, new Codes(Coding.FP8, 512, 1, 1), false, true),
                new EncodeRows.Form(DType.BF16, Sizes.LATENT, true, new Codes(Coding.FP4, 288, 1, 1), false, false),
                new EncodeRows.Form(DType.F16, 128, true, new Codes(Coding.FP4, 512, 1, 1), false, true));
    }

    private static Problem inFp8(Heads heads, Scoring scoring, Profile profile, Target target) {
        Coding coding = KernelChoice.fp8Coding(problem(heads, 0, scoring), profile, target);
        return problem(heads.storedAs(coding), Coding.BLOCK, scoring);
    }

    private static Problem problem(Heads heads, int pageSize, Scoring scoring) {
        return new Problem(
                heads, new Layout(List.of(), pageSize, new int[0]), scoring, new Splitting(0, false, false), true);
    }

    private static Problem sparse(Problem dense) {
        return new Problem(
                dense.heads(), dense.layout(), dense.scoring(), dense.splitting(), true, new Indices(ONE_INT));
    }
}
