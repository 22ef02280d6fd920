package io.eyewall.kernels.tornado;

import static org.assertj.core.api.Assertions.assertThat;

import io.eyewall.internal.Sizes;
import io.eyewall.internal.plan.GradientTable;
import io.eyewall.internal.plan.Profile;
import io.eyewall.internal.plan.Tile;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FormTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aKernelUnpacksWhatTheHostPacked(boolean interprets) {
        Tile tile = Profile.load("cdna").tile("tornado.prefill", 128);
        int quads = Sizes.LATENT / 4;
        int valueQuads = Sizes.LATENT_VALUES / 4;
        Form form = new Form(
                Form.data(
                        Floats.F32,
                        SmallFloats.E4M3,
                        SmallFloats.E2M1,
                        quads,
                        valueQuads,
                        interprets ? Interpreter.REGISTERS : 0,
                        !interprets),
                Form.work(tile, GradientTable.KEY_ITEMS));
        assertThat(List.of(form.format, form.queryFormat, form.keyFormat, form.quads, form.valueQuads))
                .containsExactly(Floats.F32, SmallFloats.E4M3, SmallFloats.E2M1, quads, valueQuads);
        assertThat(List.of(form.registers == Interpreter.REGISTERS, form.halfKeys))
                .containsExactly(interprets, !interprets);
        assertThat(List.of(form.rows, form.keys, form.threads, form.section))
                .containsExactly(tile.rows(), tile.keys(), tile.threads(), GradientTable.KEY_ITEMS);
    }
}
