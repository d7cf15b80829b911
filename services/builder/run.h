/* Runs a `run` step, with its mounts. */
#pragma once

#include "services/builder/job.h"

int run_step(struct job *job, const json_t *step, struct error *err) MUST_CHECK;
/* Returns whether the step puts a secret into the sandbox's memory. */
bool run_uses_secret(const json_t *step);
