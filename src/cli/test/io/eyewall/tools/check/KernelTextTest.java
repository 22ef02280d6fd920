package io.eyewall.tools.check;

import static org.assertj.core.api.Assertions.assertThat;

import io.eyewall.Kernels;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KernelTextTest {
    @TempDir
    private Path folder;

    private String digestOf(String source) throws IOException {
        Files.createDirectories(folder.resolve("profiles"));
        Files.writeString(Files.createDirectories(folder.resolve("ptx")).resolve("Kernel.java"), source);
        return KernelText.digest(folder, "cuda:0", Kernels.EMITTED);
    }

    @Test
    void followsCodeAndStringsButNotCommentsOrSpacing() throws IOException {
        String digest = digestOf("op(\"a // b\", 6);");
        assertThat(digestOf("import a.B;\r\n/** Why. */ op(\n\"a // b\",6); // so"))
                .isEqualTo(digest);
        assertThat(List.of(digestOf("op(\"a // b\", 7);"), digestOf("op(\"a // c\", 6);")))
                .doesNotContain(digest);
    }

    @Test
    void theBuildCarriesTheSourcesAsTheyAre() throws IOException {
        assertThat(KernelText.digest("tornado-cuda:0", Kernels.JAVA))
                .isEqualTo(KernelText.digest(Path.of("kernels"), "tornado", Kernels.JAVA))
                .isNotEqualTo(KernelText.digest("tornado-cuda:0", Kernels.EMITTED));
    }
}
