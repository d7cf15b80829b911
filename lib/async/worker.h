/* Work that blocks or computes at length leaves the loop. */
#pragma once

#include "lib/error.h"

typedef int worker_job(void *argument, struct error *err);

/*
 * Runs the job on a thread of its own while the calling fiber waits, past any cancellation, and
 * returns its result. The job may touch only what the caller owns.
 */
int worker_run(worker_job *job, void *argument, struct error *err) MUST_CHECK;
