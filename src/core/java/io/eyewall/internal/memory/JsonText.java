package io.eyewall.internal.memory;

import static io.eyewall.internal.Checks.require;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the JSON that a safetensors header can hold: objects, lists, strings and sizes. It is here as this module has no dependencies. */
final class JsonText {
    private static final Pattern SIZE = Pattern.compile("[0-9]{1,18}");
    private static final Pattern ESCAPE = Pattern.compile("u(\\p{XDigit}{4})|[\"\\\\/bfnrt]");
    private static final int DEEPEST = 3;

    private final String text;
    private int at;

    private JsonText(String text) {
        this.text = text;
    }

    /** A {@link Map}, {@link List}, {@link String} or {@link Long}. */
    static Object parse(String text) {
        JsonText reader = new JsonText(text.strip());
        Object value = reader.value(0);
        reader.expect(reader.at == reader.text.length());
        return value;
    }

    private Object value(int depth) {
        expect(depth <= DEEPEST);
        if (takes('{')) {
            Map<String, Object> members = new LinkedHashMap<>();
            eachUntil('}', () -> {
                expect(takes('"'));
                String name = string();
                expect(takes(':') && members.put(name, value(depth + 1)) == null);
            });
            return members;
        }
        if (takes('[')) {
            List<Object> elements = new ArrayList<>();
            eachUntil(']', () -> elements.add(value(depth + 1)));
            return elements;
        }
        return takes('"') ? string() : Long.valueOf(match(SIZE).group());
    }

    private void eachUntil(char end, Runnable read) {
        for (boolean first = true; !takes(end); first = false) {
            expect(first || takes(','));
            read.run();
        }
    }

    private String string() {
        StringBuilder string = new StringBuilder();
        for (char next = next(); next != '"'; next = next()) {
            string.append(next == '\\' ? escaped(match(ESCAPE)) : next);
        }
        return string.toString();
    }

    private static char escaped(Matcher escape) {
        return escape.group(1) == null
                ? "\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(escape.group()))
                : (char) HexFormat.fromHexDigits(escape.group(1));
    }

    private Matcher match(Pattern pattern) {
        Matcher matcher = pattern.matcher(text).region(at, text.length());
        expect(matcher.lookingAt());
        at = matcher.end();
        return matcher;
    }

    private char next() {
        expect(at < text.length());
        return text.charAt(at++);
    }

    private boolean takes(char wanted) {
        while (at < text.length() && Character.isWhitespace(text.charAt(at))) {
            at++;
        }
        boolean found = at < text.length() && text.charAt(at) == wanted;
        at += found ? 1 : 0;
        return found;
    }

    private void expect(boolean holds) {
        require(holds, "its header is not that of a safetensors file, from character %d", at);
    }
}
