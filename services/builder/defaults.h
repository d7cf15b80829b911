/* The user, directory and variables of the template being built, which live on its disk. */
#pragma once

#include "services/builder/job.h"

/* Both are about the job's `defaults`. */
int defaults_load(struct job *job, struct error *err) MUST_CHECK;
int defaults_save(struct job *job, struct error *err) MUST_CHECK;
/* Takes them from an OCI image's configuration instead. */
int defaults_from_image(struct job *job, struct bytes configuration, struct error *err) MUST_CHECK;
int defaults_check_size(size_t size, struct error *err) MUST_CHECK;
