package io.eyewall.internal.problem;

/** Where a token is for a {@link Rotation}. Text is at the same place on every axis. */
public record Position(int time, int height, int width) {
    public Position(int place) {
        this(place, place, place);
    }

    public int on(int axis) {
        return axis == 0 ? time : axis == 1 ? height : width;
    }
}
