/* What a host needs to run a stack. A failure is one sentence that says how to mend it. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

struct prerequisite {
    const char *name;
    int (*check)(struct error *err);
    bool for_control_plane; /* which a node that joins a cluster does without */
};

/* Ends with a row of zeros. */
extern const struct prerequisite prerequisites[];

int host_require_root(const char *command, struct error *err) MUST_CHECK;
int host_require_port(struct error *err) MUST_CHECK;
/* These return a path for the caller to free, or NULL. `version` is NULL for the newest. */
char *host_find_program(const char *name);
char *host_find_postgres(const char *version);
