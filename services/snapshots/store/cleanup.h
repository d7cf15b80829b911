/*
 * Maintains this node's store: resumes uploads, removes snapshots that are no longer needed, and
 * evicts durable ones when space is low.
 */
#pragma once

/* A fiber function that never returns. */
void cleanup_loop(void *argument);
