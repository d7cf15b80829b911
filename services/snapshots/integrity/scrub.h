/*
 * The scrubber, which periodically reads every stored chunk and reports the corrupt ones. It runs
 * on the node that is elected as the garbage collector.
 */
#pragma once

/* A fiber function that never returns. */
void scrub_loop(void *argument);
