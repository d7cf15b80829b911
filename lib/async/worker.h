/* Runs blocking or CPU-heavy work off the event loop. */
#pragma once

#include "lib/error.h"

typedef int worker_job(void *argument, struct error *err);

/*
 * Runs the job on a new thread and returns its result. The calling fiber waits for it, even if
 * canceled. The job may touch only data that the caller owns. Outside a fiber, this simply calls
 * the job.
 */
int worker_run(worker_job *job, void *argument, struct error *err) MUST_CHECK;
