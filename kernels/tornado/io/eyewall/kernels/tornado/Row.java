package io.eyewall.kernels.tornado;

import static io.eyewall.internal.plan.WorkTable.FIRST_QUERY;
import static io.eyewall.internal.plan.WorkTable.HIGHEST;
import static io.eyewall.internal.plan.WorkTable.LOWEST;
import static io.eyewall.internal.plan.WorkTable.POSITION;
import static io.eyewall.internal.plan.WorkTable.SEQUENCE;
import static uk.ac.manchester.tornado.api.math.TornadoMath.min;

/**
 * A thread's share of one row of a block's scores, between the two products. Each row has {@link #parts} threads, and each
 * of those has {@link #keys} of its keys. The scores lie in local memory key by key.
 */
final class Row {
    final Item item;
    final int thread;
    final int number;
    final int token;
    final int head;
    final int part;
    final int parts;
    final int keys;

    // As a start and a step, which leave one register live where a formula would leave one for each key.
    private final int firstKey;
    private final int nextKey;
    private final int firstScore;
    private final int nextScore;

    /** Scores lie from {@code start} on, {@code keyStep} floats to a key. A row's threads take {@code adjacent} keys, or turns. */
    Row(Form form, Item item, int thread, int start, int keyStep, boolean adjacent) {
        this.item = item;
        this.thread = thread;
        number = thread % form.rows;
        part = thread / form.rows;
        parts = form.threads / form.rows;
        keys = form.keys / parts;
        firstKey = adjacent ? part * keys : part;
        nextKey = adjacent ? 1 : parts;
        firstScore = start + firstKey * keyStep + number;
        nextScore = nextKey * keyStep;
        token = item.token(number);
        head = item.head(number);
    }

    /** The thread's {@code n}th key, counted from its block's first. */
    int key(int n) {
        return firstKey + n * nextKey;
    }

    /** Where that key's score is. */
    int at(int n) {
        return firstScore + n * nextScore;
    }

    Place place(Block block, int n) {
        return new Place(
                item.get(SEQUENCE),
                head,
                item.get(POSITION) + token,
                item.get(FIRST_QUERY) + token,
                item.position(block.first + key(n)));
    }

    /** 1 if dropout keeps the weight of the {@code n}th key, and otherwise 0. */
    int keeps(Steps steps, Block block, int n) {
        return steps.keeps(item.get(SEQUENCE), head, item.get(FIRST_QUERY) + token, block.first + key(n));
    }

    /** The first key that the row may see, counted from the block's. */
    int firstVisible(Block block) {
        return item.get(LOWEST) + token - block.first;
    }

    int lastVisible(Block block) {
        return min(item.get(HIGHEST) + token, item.keyEnd - 1) - block.first;
    }
}
