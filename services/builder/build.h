/*
 * Runs a build from its base to its release. The base image, each step and the release are stages,
 * and a stage that is in the cache is not run again.
 */
#pragma once

#include "services/builder/job.h"

/* A worker_job for a `struct job`. On success its key, snapshot and shape describe the release. */
int build_run(void *job, struct error *err) MUST_CHECK;
/* Returns true if the failure was not caused by the recipe, and another attempt is allowed. */
bool build_may_resume(const struct job *job, const struct error *failure);
