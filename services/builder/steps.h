/* What each kind of step does in the job's sandbox. The API has checked the recipe. */
#pragma once

#include "services/builder/job.h"

/* Such as "RUN make", for the caller to free. */
char *step_describe(const json_t *step);
int step_run(struct job *job, const json_t *step, struct error *err) MUST_CHECK;

/* Turns the importer's disk into the image that the recipe's `from` names. */
int step_import(struct job *job, const json_t *from, struct error *err) MUST_CHECK;
/* Installs the recipe's start and ready commands, if it has any, as the template's start hook. */
int step_finalize(struct job *job, struct error *err) MUST_CHECK;
