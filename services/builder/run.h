/* Runs a `run` step, with its mounts. */
#pragma once

#include "services/builder/job.h"

int run_step(struct job *job, const json_t *step, struct error *err) MUST_CHECK;
