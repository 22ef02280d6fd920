package io.eyewall.kernels.ptx;

import io.eyewall.DType;
import io.eyewall.kernels.ptx.attention.Item;
import io.eyewall.kernels.ptx.attention.OnlineSoftmax;
import io.eyewall.kernels.ptx.emit.I32;
import io.eyewall.kernels.ptx.tile.Accumulator;
import io.eyewall.kernels.ptx.tile.Operand;
import io.eyewall.kernels.ptx.tile.SharedTile;
import java.util.List;
import java.util.function.BiConsumer;

/** The shared memory of {@link MmaForward} and the products on it, for one way of storing keys and values. */
interface MmaTiles {
    int sharedBytes();

    SharedTile queries();

    /** For each {@linkplain BlockStream part} of a block, what starts copying it from a key into a stage. */
    List<BiConsumer<I32, I32>> fetchers(Item item);

    Products products(Item item, List<I32> rows, OnlineSoftmax softmax);

    /** One block's work, for a warp whose rows start at {@code firstRow}. */
    interface Products {
        /** Leaves the block's weights in {@code products}. */
        void weigh(Accumulator products, I32 firstRow, Item.Block block, I32 stage);

        void accumulate(Accumulator out, I32 stage, Operand weights);

        DType weightType();
    }
}
