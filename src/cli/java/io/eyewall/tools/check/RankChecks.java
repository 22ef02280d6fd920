package io.eyewall.tools.check;

import static io.eyewall.tools.check.Expectations.expect;
import static io.eyewall.tools.check.Expectations.expectRefusal;

import io.eyewall.Attention;
import io.eyewall.DType;
import io.eyewall.Real;
import io.eyewall.Result;
import io.eyewall.Scope;
import io.eyewall.Tensor;
import io.eyewall.ranks.Group;
import io.eyewall.ranks.ShardedPlan;
import io.eyewall.ranks.Sharding;
import io.eyewall.tools.cases.Accuracy;
import io.eyewall.tools.cases.Case;
import io.eyewall.tools.cases.CaseMaker;
import io.eyewall.tools.cases.CaseMaker.Extra;
import io.eyewall.tools.cases.Custom;
import io.eyewall.tools.cases.GradientAccuracy;
import io.eyewall.tools.cases.LearnedAccuracy;
import io.eyewall.tools.cases.ShardedCase;
import io.eyewall.tools.cases.ShardedCase.Answer;
import io.eyewall.tools.cases.ShardedCase.Scheme;
import io.eyewall.tools.cases.Verdict;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The suite for a group of any size. Every rank runs each check, and rank 0 judges the results. */
public final class RankChecks {
    private RankChecks() {}

    public static List<Check> all(Group group) {
        List<Check> checks = new ArrayList<>();
        for (Scheme scheme : Scheme.values()) {
            checks.addAll(prefill(group, scheme));
        }
        checks.add(of(
                group,
                Scheme.HEADS,
                "fp8 and cache formats",
                small(group, Scheme.HEADS).uniform(1, 150, 150).causal().option("fp8", true),
                small(group, Scheme.HEADS).uniform(2, 5, 70).option("kv-format", "fp8"),
                small(group, Scheme.HEADS).uniform(2, 5, 70).option("kv-format", "fp4")));
        checks.addAll(ShardedCacheChecks.all(group));
        checks.add(scoped("ranks: a window's keys go only to the ranks that see them", () -> windowsSendLittle(group)));
        checks.add(scoped("ranks: all refuse what one refuses or disagrees about", () -> refusals(group)));
        return checks;
    }

    /** It fails if it does on any rank. */
    public static Outcome outcome(Group group, Check check) {
        Outcome own = Outcome.of(check, group.device());
        return group.allGather(own.status() == Outcome.Status.FAIL ? own.detail() : "").stream()
                .filter(failure -> !failure.isEmpty())
                .findFirst()
                .map(failure -> new Outcome(Outcome.Status.FAIL, check.name(), failure))
                .orElse(own);
    }

    /** Returns how near the worst verdict is to its bound, on rank 0. */
    public static double expectAccurate(Group group, Scheme scheme, CaseMaker maker) {
        try (Scope _ = group.device().scope()) {
            Case source = maker.make(Arena.ofAuto(), maker.toString().hashCode());
            Optional<Answer> answer = new ShardedCase(group, source, scheme).run();
            return expectAll(
                    group,
                    maker.toString(),
                    () -> answer.map(got -> verdicts(source, got)).orElse(List.of()));
        }
    }

    private static List<Verdict> verdicts(Case source, Answer got) {
        List<Verdict> verdicts = new ArrayList<>(List.of(Accuracy.of(source, got.result())));
        if (got.gradients() != null) {
            verdicts.add(GradientAccuracy.of(source, got.gradients()));
            verdicts.addAll(LearnedAccuracy.of(source, got.learned()));
        }
        return verdicts;
    }

    /** A wrong result on any rank stops all, so that they stay in step. */
    static double expectAll(Group group, String what, Supplier<List<Verdict>> verdicts) {
        return group.together(() -> {
            double nearest = 0;
            for (Verdict verdict : verdicts.get()) {
                if (!verdict.holds()) {
                    throw new IllegalStateException(what + ": " + verdict);
                }
                nearest = Math.max(nearest, verdict.error() == 0 ? 0 : verdict.error() / verdict.allowed());
            }
            return nearest;
        });
    }

    static Check scoped(String name, Runnable body) {
        return new Check(name, device -> {
            try (Scope _ = device.scope()) {
                body.run();
            }
        });
    }

    private static List<Check> prefill(Group group, Scheme scheme) {
        Supplier<CaseMaker> some = () -> small(group, scheme).backward();
        Supplier<CaseMaker> square = () -> exact(some).uniform(2, 37, 37);
        int heads = some.get().queryHeads();
        return List.of(
                of(
                        group,
                        scheme,
                        "dense, in each type",
                        some.get().uniform(2, 53, 53).causal().with(Extra.SINKS),
                        some.get().dtype(DType.F32).uniform(1, 19, 41),
                        some.get()
                                .dtype(DType.F16)
                                .uniform(2, 30, 30)
                                .causal()
                                .option("layout", "bhsd")
                                .peaks()),
                of(
                        group,
                        scheme,
                        "several tiles a part",
                        small(group, scheme)
                                .heads(heads, 1, 16)
                                .uniform(1, 401, 401)
                                .causal()
                                .peaks()),
                of(
                        group,
                        scheme,
                        "ragged, with ranks that have no keys or queries",
                        some.get()
                                .queries(9, 1, 0, 23, 23, 4)
                                .keys(31, 1, 5, 23, 23, 0)
                                .raggedKeys()
                                .causal()
                                .with(Extra.SINKS),
                        some.get()
                                .dtype(DType.F32)
                                .uniform(3, 7, 0)
                                .keys(1, 20, 3)
                                .causal(),
                        some.get().uniform(1, 1, 1),
                        some.get().uniform(1, 3, 0).with(Extra.SINKS),
                        some.get().uniform(0, 0, 0)),
                of(
                        group,
                        scheme,
                        "windows, offsets, softcap and ALiBi",
                        exact(some)
                                .uniform(2, 47, 47)
                                .causal()
                                .option("window", "5,0")
                                .with(Extra.SINKS),
                        exact(some).uniform(1, 33, 50).option("window", "3,9").option("query-offset", -6),
                        exact(some)
                                .queries(20, 31)
                                .keys(45, 31)
                                .option("softcap", 2)
                                .with(Extra.ALIBI)),
                of(
                        group,
                        scheme,
                        "a rank's two parts are joined only where no score changes",
                        square.get().causal().option("softcap", 2).with(Extra.SINKS),
                        square.get().option("query-offset", 5).with(Extra.SINKS).with(Extra.DLSE),
                        square.get().causal().option("query-offset", 1),
                        square.get().causal().option("query-offset", -3).with(Extra.SINKS),
                        square.get().option("window", "-1,2"),
                        square.get().option("window", "-1,2").option("query-offset", -2),
                        square.get().option("window", "9,-1"),
                        square.get().causal().with(Extra.ALIBI),
                        exact(some).uniform(1, 37, 50).causal().option("query-offset", 0),
                        exact(some).uniform(2, 37, 2).with(Extra.SINKS)),
                of(
                        group,
                        scheme,
                        "biases, masks and score functions",
                        exact(some).uniform(2, 21, 34).causal().with(Extra.BIAS).with(Extra.MASK),
                        exact(some)
                                .queries(12, 25)
                                .keys(30, 25)
                                .raggedKeys()
                                .with(Extra.BIAS)
                                .with(Custom.relativeBias(heads, 9)),
                        exact(some).uniform(2, 29, 40).causal().with(Custom.documents(40, 11)),
                        exact(some).queries(26, 17, 17).keys(26, 17, 17).with(Custom.prefixLm(3, 12, 7))),
                of(
                        group,
                        scheme,
                        "gradients through lse and indices, and of learned tensors",
                        exact(some)
                                .uniform(2, 13, 13)
                                .causal()
                                .with(Extra.DLSE)
                                .with(Extra.SINKS)
                                .with(Extra.ALIBI)
                                .with(Extra.BIAS)
                                .option("alibi-gradient", true)
                                .option("bias-gradient", true),
                        some.get()
                                .queries(1, 14)
                                .keys(9, 14)
                                .with(Extra.DLSE)
                                .with(Custom.relativeBias(heads, 5, true)),
                        exact(some).uniform(1, 7, 30).sparse(8, false)),
                of(
                        group,
                        scheme,
                        "dropout drops what one device does",
                        exact(some)
                                .uniform(2, 22, 22)
                                .causal()
                                .option("dropout", 0.3)
                                .option("seed", 7)
                                .with(Extra.SINKS)),
                of(
                        group,
                        scheme,
                        "odd sizes, and one KV head",
                        some.get().heads(heads, 1, 5, 3).uniform(2, 18, 25).causal()),
                of(
                        group,
                        scheme,
                        "pages, indices and MLA",
                        small(group, scheme)
                                .queries(1, 6)
                                .keys(70, 33)
                                .paged(7)
                                .causal()
                                .option("window", "20,0"),
                        small(group, scheme).uniform(2, 9, 60).sparse(12, true),
                        small(group, scheme)
                                .queries(4, 11)
                                .keys(37, 11)
                                .sparse(6, false)
                                .causal(),
                        new CaseMaker().latent(heads).uniform(2, 3, 30).causal(),
                        new CaseMaker().latent(heads).uniform(1, 2, 21).records()));
    }

    /** With GQA, and heads that the ranks divide if they must. */
    private static CaseMaker small(Group group, Scheme scheme) {
        int kvHeads = scheme == Scheme.HEADS ? group.size() : 2;
        return new CaseMaker().heads(2 * kvHeads, kvHeads, 16);
    }

    /** In F32, where a wrong position cannot hide in the roundings. */
    private static CaseMaker exact(Supplier<CaseMaker> maker) {
        return maker.get().dtype(DType.F32);
    }

    private static Check of(Group group, Scheme scheme, String name, CaseMaker... cases) {
        return new Check(
                scheme.name().toLowerCase(Locale.ROOT) + ": " + name,
                _ -> Stream.of(cases).forEach(maker -> expectAccurate(group, scheme, maker)));
    }

    private static void windowsSendLittle(Group group) {
        int window = 3;
        int keyBytes = 2 * 8 * Float.BYTES;
        Sharding sharding = group.shard(2000);
        Tensor x = zeros(group, sharding, 8);
        ShardedPlan plan = sharding.ring(Attention.causal().window(window, 0), x, x, x);
        long start = group.bytesSent();
        plan.forward(x, x, x);
        long sent = group.bytesSent() - start;
        long toAgree = 16L * group.size();
        expect(sent <= 2L * window * keyBytes + toAgree, "rank " + group.rank() + " sent " + sent + " bytes");
    }

    private static void refusals(Group group) {
        boolean odd = group.rank() == group.size() - 1;
        Sharding sharding = group.shard(40);
        Tensor x = zeros(group, sharding, 8);
        Tensor wide = zeros(group, sharding, 16);
        ShardedPlan plan = sharding.ring(Attention.causal(), x, x, x);
        Class<IllegalArgumentException> bad = IllegalArgumentException.class;
        expectRefusal(bad, "q must be F32", () -> plan.forward(odd ? wide : x, x, x));
        expectRefusal(
                bad, "shard by heads", () -> sharding.ring(Attention.causal().fp8(), x, x, x));
        if (group.size() > 1) {
            Tensor own = odd ? wide : x;
            Sharding longer = group.shard(odd ? 41 : 40);
            Tensor y = zeros(group, longer, 8);
            Tensor sinks = group.device().tensor(DType.F32, new float[] {odd ? 1 : 2}, 1);
            Attention tilted = Attention.full().score((score, _) -> score.plus(Real.of(odd ? 1 : 2)));
            expectRefusal(
                    bad, "causal false", () -> sharding.ring(odd ? Attention.full() : Attention.causal(), x, x, x));
            expectRefusal(bad, "sizes 16", () -> sharding.ring(Attention.full(), own, own, own));
            expectRefusal(bad, "41 keys", () -> longer.ring(Attention.full(), y, y, y));
            expectRefusal(bad, "sinks", () -> sharding.ring(Attention.full().sinks(sinks), x, x, x));
            expectRefusal(bad, "score function", () -> sharding.ring(tilted, x, x, x));
            expectRefusal(bad, "do not divide", () -> sharding.byHeads(Attention.full(), x, x, x));
            Result result = plan.forward(x, x, x);
            expectRefusal(
                    bad, "backward pass", odd ? () -> plan.backward(x, x, x, result, x) : () -> plan.forward(x, x, x));
        }
        Expectations.expectEach(plan.forward(x, x, x).out(), 0, "the group's next result");
    }

    private static Tensor zeros(Group group, Sharding sharding, int size) {
        int tokens = sharding.keys().stream()
                .mapToInt(part -> part.to() - part.from())
                .sum();
        return group.device().zeros(DType.F32, tokens, 1, size);
    }
}
