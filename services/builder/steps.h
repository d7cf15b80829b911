/* Runs each type of recipe step in the job's sandbox. The API has already validated the recipe. */
#pragma once

#include "services/builder/job.h"

/* Returns a description such as "RUN make", which the caller frees. */
char *step_describe(const json_t *step);
int step_run(struct job *job, const json_t *step, struct error *err) MUST_CHECK;

/* Replaces the contents of the importer's disk with the image that the recipe's `from` names. */
int step_import(struct job *job, const json_t *from, struct error *err) MUST_CHECK;
