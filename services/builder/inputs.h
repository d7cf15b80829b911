/*
 * An input is the files that an `add` step or a mount reads. It reaches a script as the
 * archive that common/build_files.h describes. The files of another stage, a URL or a repository
 * are packed in a second sandbox, the job's `source`.
 */
#pragma once

#include "services/builder/job.h"

/* Returns whether the input's content can change while the recipe stays the same. */
bool input_can_change(const json_t *input);
/* Fetches a URL or a repository for the next input_run_script, and gives a hash of its content. */
int input_fetch(struct job *job, const json_t *input, struct digest *content, struct error *err)
    MUST_CHECK;
/* Like tools_run, for a script that calls `receive` to get the input. */
int input_run_script(struct job *job, const json_t *step, const json_t *input, const char *script,
                     json_t *variables, struct error *err) MUST_CHECK;
/* Deletes the second sandbox, if there is one. */
int input_release(struct job *job, struct error *err) MUST_CHECK;
