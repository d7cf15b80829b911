/* Checks that a host can run a stack. Each error message says how to fix the problem. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

struct prerequisite {
    const char *name;
    int (*check)(struct error *err);
    bool for_control_plane; /* not needed by a node that joins a cluster */
};

/* Ends with a zeroed row. */
extern const struct prerequisite prerequisites[];

/*
 * Fails unless this process is root. `command` is the berth command to suggest running with sudo.
 */
int host_require_root(const char *command, struct error *err) MUST_CHECK;
/* Fails unless the API's address and port are free to listen on. */
int host_require_port(struct error *err) MUST_CHECK;
/*
 * These return a program's path, which the caller frees, or NULL if it is not installed. A NULL
 * `version` selects the newest.
 */
char *host_find_program(const char *name);
char *host_find_postgres(const char *version);
