package io.eyewall;

import io.eyewall.internal.engine.Mover;
import io.eyewall.internal.memory.Rows;
import io.eyewall.internal.problem.CacheShape;
import io.eyewall.internal.problem.Moves;
import io.eyewall.internal.problem.Moves.Move;
import io.eyewall.internal.problem.Pages;
import io.eyewall.internal.problem.Rotation;
import java.util.ArrayList;
import java.util.List;

/** The pages of those layers of a cache that are in one group and have the same heads. One plan serves them all. */
final class PageBank implements AutoCloseable {
    private final Device device;
    private final CacheShape shape;
    private final int group;
    private final Pages pages;
    private final Lifetime ofPages;
    private final Mover copier;

    PageBank(Device device, CacheShape shape, int group) {
        this.device = device;
        this.shape = shape;
        this.group = group;
        this.pages = device.engine().allocatePages(shape);
        this.ofPages = device.custody().adopt(pages.keys().storage());
        ofPages.moveTo(null); // they go with the cache, whichever scope keeps that
        this.copier = device.engine().newMover();
    }

    int group() {
        return group;
    }

    void requireOpen() {
        device.custody().use("the cache", pages.keys().storage());
    }

    /** Of its {@code index}th layer. */
    Pages layer(int index, float keyUnit, float valueUnit) {
        return new Pages(ofLayer(pages.keys(), index, keyUnit), ofLayer(pages.values(), index, valueUnit));
    }

    /** Makes these moves between slots in each of its layers. None may read what another writes. */
    void copy(List<Move> inOneLayer) {
        List<Move> moves = new ArrayList<>();
        for (int first = 0; first < shape.layers() * shape.pages(); first += shape.pages()) {
            for (Move move : inOneLayer) {
                moves.add(new Move(first + move.fromOuter(), move.fromRow(), first + move.toOuter(), move.toRow()));
            }
        }
        if (!moves.isEmpty()) {
            copier.load(new Moves(moves, Rotation.NONE));
            copier.run(shape.copying(pages));
        }
    }

    @Override
    public void close() {
        copier.close();
        ofPages.end();
        pages.values().storage().close();
    }

    private Rows ofLayer(Rows all, int index, float unit) {
        return all.outerRange(index * shape.pages(), shape.pages()).with(codes -> codes.withUnit(unit));
    }
}
