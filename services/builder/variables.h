/*
 * The variables that a step sees: the template's, and a Dockerfile's ARGs. The ARGs are kept in the
 * sandbox's memory, so a cached step has them and the release does not.
 */
#pragma once

#include "services/builder/job.h"

/* Loads the defaults and the ARGs, sets the step's own ARGs, and checks what it has `assumed`. */
int variables_prepare(struct job *job, const json_t *step, struct error *err) MUST_CHECK;
/* Writes `job->arguments` to the sandbox. */
int variables_save_arguments(struct job *job, struct error *err) MUST_CHECK;

/* These set `*result` to a string that the caller frees, or to NULL if `text` is NULL. */
int variables_expand(const struct job *job, const json_t *step, const char *text, char **result,
                     struct error *err) MUST_CHECK;
/* Also joins the path to the working directory. Without one, it stays relative to the home. */
int variables_expand_path(const struct job *job, const json_t *step, const char *text,
                          char **result, struct error *err) MUST_CHECK;
int variables_expand_heredoc(const struct job *job, const char *text, char **result,
                             struct error *err) MUST_CHECK;
