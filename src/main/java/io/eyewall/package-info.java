/** Exact attention for the JVM. Start at {@link io.eyewall.Device} and {@link io.eyewall.Attention}. No other package is API. */
@NullMarked
package io.eyewall;

import org.jspecify.annotations.NullMarked;
