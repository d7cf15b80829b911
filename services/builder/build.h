/* A build from its base to its release, taking from the cache each stage that is there. */
#pragma once

#include "services/builder/job.h"

/* A worker's job. On success the job's key, snapshot and shape are the release's. */
int build_run(void *job, struct error *err) MUST_CHECK;
/* Whether a failure is no fault of the recipe's, and another attempt is allowed. */
bool build_may_resume(const struct job *job, const struct error *failure);
