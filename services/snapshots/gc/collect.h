/*
 * The garbage collector for object storage, which runs on the one node that the scheduler elects.
 * It deletes the indexes of snapshots that are no longer needed, marks the chunks that the
 * remaining indexes refer to, and sweeps the rest.
 */
#pragma once

/* A fiber function that never returns. */
void collect_loop(void *argument);
