/* The mounts of a `run` step. */
#pragma once

#include "services/builder/job.h"

/* Makes the step's mounts, and adds to `env` the secrets that it wants as variables. */
int mounts_make(struct job *job, const json_t *step, json_t *env, struct error *err) MUST_CHECK;
int mounts_remove(struct job *job, const json_t *step, struct error *err) MUST_CHECK;
/* Returns whether the step puts a secret into the sandbox's memory. */
bool mounts_have_secret(const json_t *step);
