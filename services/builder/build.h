/*
 * Runs a build from its base to its release. Each base image, each step and the release have a
 * cache key, and one that is in the cache is not made again.
 */
#pragma once

#include "services/builder/job.h"

/* A worker_job for a `struct job`. On success its key and origin describe the release. */
int build_run(void *argument, struct error *err) MUST_CHECK;
/* Returns true if the failure was not caused by the recipe, and another attempt is allowed. */
bool build_may_resume(const struct job *job, const struct error *failure);
