package io.eyewall.internal.memory;

import static io.eyewall.internal.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The bytes of a safetensors file, in host memory: a 64-bit length, that many bytes of JSON that locate each tensor, then their data. */
public final class TensorFile implements AutoCloseable {
    private static final String METADATA = "__metadata__";
    private static final int MAX_HEADER_BYTES = 100_000_000;
    private static final long CHUNK_BYTES = 1 << 30;

    private final HostStorage image;
    private final Header header;

    /** {@code type} is as safetensors names it. */
    public record Form(String type, List<Long> shape, long bytes) {
        @Override
        public String toString() {
            return type + " " + shape + " in " + bytes + " bytes";
        }
    }

    private record Entry(Form form, long at) {}

    private record Header(Map<?, ?> metadata, Map<Object, Entry> tensors) {}

    private TensorFile(HostStorage image, Header header) {
        this.image = image;
        this.header = header;
    }

    /** With zeros in every tensor. No text may need escaping. */
    public static TensorFile allocate(Map<String, String> metadata, Map<String, Form> tensors) {
        StringJoiner fields = new StringJoiner(",", "\"" + METADATA + "\":{", "}");
        metadata.forEach((name, value) -> fields.add("\"" + name + "\":\"" + value + "\""));
        StringJoiner members = new StringJoiner(",", "{", "}").add(fields.toString());
        long end = 0;
        for (Map.Entry<String, Form> tensor : tensors.entrySet()) {
            Form form = tensor.getValue();
            members.add("\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":%s}"
                    .formatted(tensor.getKey(), form.type, form.shape, List.of(end, end + form.bytes)));
            end += form.bytes;
        }
        byte[] text = (members + " ".repeat(-members.length() & 7)).getBytes(UTF_8);
        HostStorage image = HostStorage.allocate("the host", Long.BYTES + text.length + end);
        image.segment().set(JAVA_LONG_UNALIGNED, 0, text.length);
        image.write(Long.BYTES, MemorySegment.ofArray(text));
        return new TensorFile(image, parse(image.segment()));
    }

    public static TensorFile read(Path file) throws IOException {
        require(!Files.isDirectory(file), "it is a folder, not a file");
        try (FileChannel channel = FileChannel.open(file);
                Arena arena = Arena.ofConfined()) {
            MemorySegment bytes = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena);
            Header header = parse(bytes);
            HostStorage image = HostStorage.allocate("the host", bytes.byteSize());
            image.write(0, bytes);
            return new TensorFile(image, header);
        }
    }

    /** Writes the whole file or none of it. */
    public void write(Path file) throws IOException {
        Path draft = file.resolveSibling(".eyewall-" + UUID.randomUUID());
        try {
            try (FileChannel channel = FileChannel.open(draft, CREATE_NEW, WRITE)) {
                for (long at = 0; at < image.bytes(); ) {
                    at += channel.write(image.segment()
                            .asSlice(at, Math.min(CHUNK_BYTES, image.bytes() - at))
                            .asByteBuffer());
                }
                channel.force(false);
            }
            Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(draft);
        }
    }

    public boolean isOpen() {
        return image.isOpen();
    }

    public long bytes() {
        return image.bytes();
    }

    public Optional<String> metadata(String name) {
        return Optional.ofNullable(header.metadata.get(name)).map(Object::toString);
    }

    public Form form(String tensor) {
        return entry(tensor).form;
    }

    public MemorySegment data(String tensor) {
        return image.segment().asSlice(entry(tensor).at, form(tensor).bytes);
    }

    @Override
    public void close() {
        image.close();
    }

    private Entry entry(String tensor) {
        return Optional.ofNullable(header.tensors.get(tensor))
                .orElseThrow(() -> new IllegalArgumentException("the saved sequence has no tensor " + tensor));
    }

    private static Header parse(MemorySegment bytes) {
        require(bytes.byteSize() >= Long.BYTES, "it is truncated, to %d bytes", bytes.byteSize());
        long length = bytes.get(JAVA_LONG_UNALIGNED, 0);
        require(
                0 < length && length <= MAX_HEADER_BYTES,
                "it is not a safetensors file: its first 8 bytes are no header length");
        long first = Long.BYTES + length;
        require(first <= bytes.byteSize(), "it is truncated: the file ends inside its header");
        Map<?, ?> members = as(
                Map.class,
                JsonText.parse(new String(bytes.asSlice(Long.BYTES, length).toArray(JAVA_BYTE), UTF_8)));
        Map<?, ?> metadata = as(Map.class, members.containsKey(METADATA) ? members.remove(METADATA) : Map.of());
        Map<Object, Entry> tensors = new HashMap<>();
        members.forEach((name, member) -> {
            Map<?, ?> fields = as(Map.class, member);
            List<Long> offsets = sizes(fields.get("data_offsets"));
            require(offsets.size() == 2 && offsets.get(0) <= offsets.get(1), "tensor %s has bad data_offsets", name);
            Form form = new Form(
                    as(String.class, fields.get("dtype")), sizes(fields.get("shape")), offsets.get(1) - offsets.get(0));
            tensors.put(name, new Entry(form, first + offsets.get(0)));
        });
        long end = first;
        for (Entry entry : tensors.values().stream()
                .sorted(Comparator.comparingLong(Entry::at).thenComparingLong(each -> each.form.bytes))
                .toList()) {
            require(entry.at == end, "its tensors overlap or leave a gap at byte %d", end);
            end += entry.form.bytes;
        }
        require(end <= bytes.byteSize(), "it is truncated, to %d of its %d bytes", bytes.byteSize(), end);
        require(end == bytes.byteSize(), "it has bytes after its last tensor");
        return new Header(metadata, tensors);
    }

    private static List<Long> sizes(@Nullable Object value) {
        List<?> list = as(List.class, value);
        return list.stream().map(size -> as(Long.class, size)).toList();
    }

    private static <T> T as(Class<T> type, @Nullable Object value) {
        if (value == null || !type.isInstance(value)) {
            throw new IllegalArgumentException("its header is not that of a safetensors file");
        }
        return type.cast(value);
    }
}
