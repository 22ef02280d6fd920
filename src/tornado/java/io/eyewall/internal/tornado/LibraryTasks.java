package io.eyewall.internal.tornado;

import uk.ac.manchester.tornado.runtime.common.TornadoXPUDevice;
import uk.ac.manchester.tornado.runtime.library.spi.LibraryContext;
import uk.ac.manchester.tornado.runtime.library.spi.LibraryInvocation;
import uk.ac.manchester.tornado.runtime.library.spi.TornadoLibraryProvider;

/** The service through which TornadoVM runs {@link GraphTasks}'s tasks. Each task carries its own launch. */
public final class LibraryTasks implements TornadoLibraryProvider {
    static final String NAME = "eyewall";

    @FunctionalInterface
    interface Launch {
        void run(LibraryInvocation invocation);
    }

    @Override
    public String libraryName() {
        return NAME;
    }

    @Override
    public boolean canHandle(TornadoXPUDevice device) {
        return true;
    }

    @Override
    public LibraryContext createContext(TornadoXPUDevice device, long executionPlanId) {
        return new LibraryContext() {};
    }

    @Override
    public void dispatch(String functionName, LibraryInvocation invocation) {
        ((Launch) invocation.getTuning()).run(invocation);
    }

    /** What the tasks use belongs to their {@code AttentionTasks}. */
    @Override
    public void destroyContext(LibraryContext context) {}
}
