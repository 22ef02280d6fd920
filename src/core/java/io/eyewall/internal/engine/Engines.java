package io.eyewall.internal.engine;

import static io.eyewall.internal.Checks.require;

import io.eyewall.DeviceException;
import io.eyewall.internal.engine.Provider.Found;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.ServiceLoader;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The devices of this machine, by name. An engine is started only when a name or a listing needs it. */
public final class Engines {
    public static final List<String> NAMES = List.of("cuda", "tornado", "cpu");

    public static final String INSTALL_TORNADO =
            "install TornadoVM 5.2.0 for JDK 25 ('sdk install tornadovm 5.2.0-jdk25-opencl', or set TORNADOVM_HOME), ";

    private static final Pattern DEVICE =
            Pattern.compile("((cpu|cuda|tornado)|tornado-(?:cuda|ptx|opencl|metal))(?::(\\d{1,4}))?");
    private static final Map<String, Search> SEARCHES = new HashMap<>();

    private Engines() {}

    /** An engine's devices, fastest first, or why it has none. */
    public record Search(List<Found> devices, String whyMissing) {}

    /** One engine's search may ask for another's. */
    public static synchronized Search search(String engine) {
        Search search = SEARCHES.get(engine);
        if (search == null) {
            try {
                search = new Search(fastestFirst(provider(engine).devices().stream()), "");
            } catch (DeviceException e) {
                search = new Search(List.of(), String.valueOf(e.getMessage()));
            }
            SEARCHES.put(engine, search);
        }
        return search;
    }

    public static List<Found> all() {
        return fastestFirst(NAMES.stream().flatMap(engine -> search(engine).devices.stream()));
    }

    public static Found fastest() {
        List<Found> cuda = search("cuda").devices;
        return (cuda.isEmpty() ? all() : cuda).getFirst();
    }

    public static Found find(String name) {
        Matcher parts = DEVICE.matcher(name);
        require(
                parts.matches(),
                "'%s' is not a device: choose cpu, cuda, tornado, tornado-cuda, tornado-ptx, tornado-opencl or tornado-metal, with an optional :N",
                name);
        Search search = search(Objects.requireNonNullElse(parts.group(2), "tornado"));
        List<Found> matching = search.devices.stream()
                .filter(found -> found.name().startsWith(parts.group(1)))
                .toList();
        int index = parts.group(3) == null ? 0 : Integer.parseInt(parts.group(3));
        if (index >= matching.size()) {
            throw new DeviceException("there is no device " + name + ": "
                    + (search.devices.isEmpty()
                            ? search.whyMissing
                            : "its engine has "
                                    + search.devices.stream().map(Found::name).toList()));
        }
        return matching.get(index);
    }

    private static List<Found> fastestFirst(Stream<Found> devices) {
        return devices.sorted(Comparator.comparing(Found::rank)).toList();
    }

    private static Provider provider(String engine) {
        return ServiceLoader.load(Provider.class, Engines.class.getClassLoader()).stream()
                .map(ServiceLoader.Provider::get)
                .filter(provider -> provider.engine().equals(engine))
                .findFirst()
                .orElseThrow(
                        () -> new DeviceException(
                                engine.equals("tornado")
                                        ? "this build left the engine out: " + INSTALL_TORNADO + "then build again"
                                        : "its service is not registered: a jar that joins others must merge their META-INF/services"));
    }
}
