package io.eyewall;

import static io.eyewall.internal.Checks.require;
import static io.eyewall.internal.Checks.requireState;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.problem.Rotation;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * A rotary position embedding, which a {@link KvCache} applies to keys as they are appended. It is immutable. The methods that
 * rescale it follow the {@code rope_type}s of Hugging Face's transformers, and {@code originalLength} is its {@code
 * original_max_position_embeddings}.
 */
public final class Rotary {
    private static final double MOST_AMPLITUDE = 64;

    private final double[] frequencies;
    private final boolean interleaved;
    private final List<Integer> axes;
    private final double amplitude;

    /** NaN unless the frequencies are its plain powers. */
    private final double base;

    private Rotary(double[] frequencies, boolean interleaved, List<Integer> axes, double amplitude, double base) {
        require(Arrays.stream(frequencies).allMatch(Double::isFinite), "rotary frequencies must be finite");
        require(
                1 / MOST_AMPLITUDE <= amplitude && amplitude <= MOST_AMPLITUDE,
                "a rotary amplitude must be from 1/64 to 64, not %s",
                amplitude);
        this.frequencies = frequencies;
        this.interleaved = interleaved;
        this.axes = axes;
        this.amplitude = amplitude;
        this.base = base;
    }

    private Rotary(double[] frequencies, boolean interleaved, double base) {
        this(frequencies, interleaved, Collections.nCopies(frequencies.length, 0), 1, base);
    }

    /** Pairs channel {@code i} with {@code i + channels / 2}, as Hugging Face's Llama and GPT-NeoX weights need. Later channels are left alone. */
    public static Rotary halves(int channels, double base) {
        return new Rotary(frequencies(channels, base), false, base);
    }

    /** Pairs channel {@code 2i} with {@code 2i + 1}, as GPT-J's weights need, and Llama's in Meta's own and in GGUF files. Later channels are left alone. */
    public static Rotary interleaved(int channels, double base) {
        return new Rotary(frequencies(channels, base), true, base);
    }

    /** With each pair's angle a position, in radians, for models that rescale the frequencies in a way of their own. */
    public static Rotary halves(double[] frequencies) {
        return new Rotary(frequencies.clone(), false, Double.NaN);
    }

    public static Rotary interleaved(double[] frequencies) {
        return new Rotary(frequencies.clone(), true, Double.NaN);
    }

    /** Divides every frequency by {@code factor}. */
    public Rotary linear(double factor) {
        requirePositive("factor", factor);
        return slowed(factor, _ -> 1);
    }

    /** Llama 3's: divides the frequencies that turn less than {@code low} times in the original length, keeps those above {@code high}, and blends between. */
    public Rotary llama3(double factor, double low, double high, int originalLength) {
        requirePositive("factor", factor);
        requirePositive("original length", originalLength);
        require(low < high, "the low frequency factor, %s, must be below the high one, %s", low, high);
        return slowed(factor, pair -> (high - frequencies[pair] * originalLength / (2 * Math.PI)) / (high - low));
    }

    /** YaRN with its usual settings: betas of 32 and 1, truncated. */
    public Rotary yarn(double factor, int originalLength) {
        return yarn(factor, originalLength, 32, 1, true);
    }

    /** YaRN, with the amplitude {@code 1 + 0.1 ln factor}. gpt-oss does not {@code truncate}, and DeepSeek sets its own {@link #amplitude}. */
    public Rotary yarn(double factor, int originalLength, double betaFast, double betaSlow, boolean truncate) {
        requirePositive("factor", factor);
        requirePositive("original length", originalLength);
        require(
                0 < betaSlow && betaSlow <= betaFast,
                "YaRN needs 0 < betaSlow <= betaFast, not %s and %s",
                betaSlow,
                betaFast);
        requireState(
                base > 1, "YaRN rescales a rotary embedding that was made from a base above 1, and not rescaled yet");
        double fast = pairThatTurns(betaFast, originalLength);
        double slow = pairThatTurns(betaSlow, originalLength);
        double from = Math.max(truncate ? Math.floor(fast) : fast, 0);
        double to = Math.min(truncate ? Math.ceil(slow) : slow, 2.0 * frequencies.length - 1);
        return slowed(factor, pair -> (pair - from) / (to == from ? 0.001 : to - from))
                .amplitude(1 + 0.1 * StrictMath.log(Math.max(factor, 1)));
    }

    /**
     * LongRoPE: divides each frequency by its own factor, with the amplitude that follows from the two lengths. A cache turns a key
     * only once, so give the model's long factors if any sequence will pass the original length, and otherwise its short ones.
     */
    public Rotary longRope(double[] factors, int originalLength, int maxLength) {
        require(
                factors.length == frequencies.length,
                "%d factors were given for %d pairs",
                factors.length,
                frequencies.length);
        Arrays.stream(factors).forEach(factor -> requirePositive("factor", factor));
        require(
                originalLength > 1 && maxLength > 1,
                "the lengths must be above 1, not %d and %d",
                originalLength,
                maxLength);
        double stretch = Math.max((double) maxLength / originalLength, 1);
        return rescaled(pair -> 1 / factors[pair])
                .amplitude(Math.sqrt(1 + StrictMath.log(stretch) / StrictMath.log(originalLength)));
    }

    /** Multiplies the turned channels of q and of k, as a config's {@code attention_factor} does. It replaces any earlier amplitude. */
    public Rotary amplitude(double factor) {
        return new Rotary(frequencies, interleaved, axes, factor, base);
    }

    /** Turns so many pairs by each of a token's {@linkplain Step#positions three positions}, one section after another, as Qwen2-VL does. */
    public Rotary sections(int time, int height, int width) {
        requireSections(time, height, width);
        return onAxes(pair -> pair < time ? 0 : pair < time + height ? 1 : 2);
    }

    /** The same, with the axes taking turns while they last, as Qwen3-VL does. */
    public Rotary interleavedSections(int time, int height, int width) {
        requireSections(time, height, width);
        int[] lasts = {0, height, width};
        return onAxes(pair -> pair / Rotation.AXES < lasts[pair % Rotation.AXES] ? pair % Rotation.AXES : 0);
    }

    Rotation rotation() {
        return Rotation.of(frequencies, axes, interleaved, amplitude);
    }

    /** {@code share} says how far each pair goes from its own frequency, at 0 or less, to that over the factor, at 1 or more. */
    private Rotary slowed(double factor, IntToDoubleFunction share) {
        return rescaled(pair -> {
            double slowed = Math.clamp(share.applyAsDouble(pair), 0, 1);
            return 1 - slowed + slowed / factor;
        });
    }

    private Rotary rescaled(IntToDoubleFunction factors) {
        double[] scaled = new double[frequencies.length];
        Arrays.setAll(scaled, pair -> frequencies[pair] * factors.applyAsDouble(pair));
        return new Rotary(scaled, interleaved, axes, amplitude, Double.NaN);
    }

    private double pairThatTurns(double times, int length) {
        return frequencies.length * StrictMath.log(length / (2 * Math.PI * times)) / StrictMath.log(base);
    }

    private Rotary onAxes(IntUnaryOperator axisOfPair) {
        List<Integer> chosen =
                IntStream.range(0, frequencies.length).map(axisOfPair).boxed().toList();
        return new Rotary(frequencies, interleaved, chosen, amplitude, base);
    }

    private void requireSections(int time, int height, int width) {
        require(
                (time | height | width) >= 0 && (long) time + height + width == frequencies.length,
                "the sections %d, %d and %d must add up to the %d pairs",
                time,
                height,
                width,
                frequencies.length);
    }

    private static void requirePositive(String name, double value) {
        require(value > 0 && Double.isFinite(value), "a rotary %s must be positive, not %s", name, value);
    }

    /** Strict, so that a sequence saved on one machine fits the same cache on another. */
    private static double[] frequencies(int channels, double base) {
        require(
                channels > 0 && channels % 2 == 0 && channels <= Sizes.MAX_HEAD_SIZE,
                "rotary channels must be even and from 2 to %d, not %d",
                Sizes.MAX_HEAD_SIZE,
                channels);
        require(base > 0, "the rotary base must be positive, not %s", base);
        return IntStream.range(0, channels / 2)
                .mapToDouble(pair -> StrictMath.pow(base, -2.0 * pair / channels))
                .toArray();
    }
}
