package io.eyewall.internal.plan;

/**
 * An engine's choice for one kind of work.
 *
 * @param why the reason, for people
 */
public record Kernel(String name, Tile tile, String why) {}
