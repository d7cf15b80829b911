/*
 * The default user, directory and variables of the template being built, kept in a file on its
 * disk.
 */
#pragma once

#include "services/builder/job.h"

/* These read the sandbox's file into `job->defaults`, and write it back. */
int defaults_load(struct job *job, struct error *err) MUST_CHECK;
int defaults_save(struct job *job, struct error *err) MUST_CHECK;
/* If a step has removed the working directory, creates it again for `user`, as Docker does. */
int defaults_restore_workdir(struct job *job, const char *user, struct error *err) MUST_CHECK;
/* Sets `job->defaults` from an OCI image's configuration. */
int defaults_from_image(struct job *job, struct bytes configuration, struct error *err) MUST_CHECK;
/* Fails with -E2BIG if defaults of this many bytes are too large. */
int defaults_check_size(size_t size, struct error *err) MUST_CHECK;
