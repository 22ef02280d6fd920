package io.eyewall.internal.problem;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.memory.Coding;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Keys are quantised about a centre, which each sequence has for each head: {@code docs/formats.md} gives the rule. That lowers all of a
 * query's products by the same amount, its <em>shift</em>, which only lse, sinks and some score steps can tell.
 *
 * @param moving the channels that are never centred
 * @param samples for each centre that is to be found
 */
public record Centring(BitSet moving, List<Sample> samples, List<Query> queries) {
    /** So many that ordinary keys seldom have one sign by chance. */
    public static final int SAMPLES = 24;

    /** With fewer, a centre must be this many times three quarters of the last key's channels. */
    public static final float STANDING_OUT = 32;

    // The words of the encoded form: a header, a bit for each channel, the queries, then the samples.
    public static final int QUERY_COUNT = 0;
    public static final int SAMPLE_COUNT = 1;
    public static final int FIRST_SAMPLE = 2;
    public static final int MOVING = 3;
    public static final int FIRST_QUERY = MOVING + Sizes.MAX_HEAD_SIZE / Integer.SIZE;

    /** Both start with their centre's outer index. */
    public static final int CENTRE = 0;

    /** The outer index and row of a query, or of each key. A short sample repeats its keys in turn. */
    public static final int PLACES = 1;

    public static final int QUERY_WORDS = PLACES + 2;
    public static final int IS_SHORT = PLACES + 2 * SAMPLES;
    public static final int SAMPLE_WORDS = IS_SHORT + 1;

    public record Place(int outer, int row) {}

    public record Query(int centre, Place place) {}

    public record Sample(int centre, List<Place> keys) {
        /** Evenly back from the last of these keys, and not the first if there are others: in real models it is unlike them. */
        public static Sample of(int centre, int count, IntFunction<Place> key) {
            int step = Math.max(1, (count - 1) / SAMPLES);
            return new Sample(
                    centre,
                    IntStream.range(0, Math.clamp(count - 1, 1, SAMPLES))
                            .mapToObj(i -> key.apply(count - 1 - i * step))
                            .toList());
        }

        public boolean isShort() {
            return keys.size() < SAMPLES;
        }

        public Place key(int index) {
            return keys.get(index % keys.size());
        }
    }

    /** The floats that a centre takes. Those past its channels are zeros. */
    public static int floats(int channels) {
        return Sizes.roundUp(channels, Coding.CHANNELS);
    }

    public int[] encode() {
        int firstSample = FIRST_QUERY + QUERY_WORDS * queries.size();
        int[] words = new int[firstSample + SAMPLE_WORDS * samples.size()];
        words[QUERY_COUNT] = queries.size();
        words[SAMPLE_COUNT] = samples.size();
        words[FIRST_SAMPLE] = firstSample;
        moving.stream().forEach(channel -> words[MOVING + channel / Integer.SIZE] |= 1 << channel);
        int next = FIRST_QUERY;
        for (Query query : queries) {
            words[next + CENTRE] = query.centre;
            put(query.place, words, next + PLACES);
            next += QUERY_WORDS;
        }
        for (Sample sample : samples) {
            words[next + CENTRE] = sample.centre;
            for (int i = 0; i < SAMPLES; i++) {
                put(sample.key(i), words, next + PLACES + 2 * i);
            }
            words[next + IS_SHORT] = sample.isShort() ? 1 : 0;
            next += SAMPLE_WORDS;
        }
        return words;
    }

    private static void put(Place place, int[] words, int at) {
        words[at] = place.outer;
        words[at + 1] = place.row;
    }
}
