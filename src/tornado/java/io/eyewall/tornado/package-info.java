/** Attention as tasks of your own TornadoVM graphs. Start at {@link io.eyewall.tornado.AttentionTasks}. */
@NullMarked
package io.eyewall.tornado;

import org.jspecify.annotations.NullMarked;
