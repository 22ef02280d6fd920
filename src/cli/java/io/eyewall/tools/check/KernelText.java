package io.eyewall.tools.check;

import static java.util.Objects.requireNonNull;

import io.eyewall.Kernels;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The source of the GPU kernels and their profiles, as this build had it. The jar carries a copy. */
public final class KernelText {
    private static final String FOLDER = "/io/eyewall/kernel-text";

    /** Its first group is a string, which stays. The rest cannot change a kernel: comments, imports and spacing. */
    private static final Pattern NOISE =
            Pattern.compile("(\"(?:\\\\.|[^\"\\\\])*+\")|/\\*(?s:.*?)\\*/|//.*|(?m:^(?:#|import ).*)|\\s");

    private KernelText() {}

    /** The SHA-256 of what a device of this name runs, with kernels of this kind. */
    public static String digest(String device, Kernels kind) throws IOException {
        URI uri =
                URI.create(requireNonNull(KernelText.class.getResource(FOLDER)).toString());
        try (FileSystem _ = uri.getScheme().equals("jar") ? FileSystems.newFileSystem(uri, Map.of()) : null) {
            return digest(Path.of(uri), device, kind);
        }
    }

    static String digest(Path kernels, String device, Kernels kind) throws IOException {
        MessageDigest digest = sha256();
        String language = kind == Kernels.EMITTED ? "ptx" : device.startsWith("tornado") ? "tornado" : "vector";
        for (String folder : List.of(language, "profiles")) {
            try (Stream<Path> files = Files.walk(kernels.resolve(folder))) {
                for (Path file : files.filter(Files::isRegularFile)
                        .sorted(Comparator.comparing(each -> String.valueOf(each.getFileName())))
                        .toList()) {
                    digest.update((file.getFileName()
                                    + NOISE.matcher(Files.readString(file)).replaceAll("$1"))
                            .getBytes(StandardCharsets.UTF_8));
                }
            }
        }
        return HexFormat.of().formatHex(digest.digest());
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every Java has it", e);
        }
    }
}
