package io.eyewall.tools.cli;

import static java.util.Objects.requireNonNull;

import java.io.PrintWriter;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;

/** What every subcommand has: somewhere to print. */
abstract class Subcommand implements Callable<Integer> {
    @CommandLine.Spec
    private @Nullable CommandSpec spec;

    final PrintWriter out() {
        return requireNonNull(spec).commandLine().getOut();
    }

    final PrintWriter err() {
        return requireNonNull(spec).commandLine().getErr();
    }

    final void complain(String message) {
        Main.complain(err(), message);
    }
}
