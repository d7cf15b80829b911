/* Getting and refreshing the built-in templates, which are made on the host from its package
 * sources. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* `berth template pull`. */
int template_pull(int argc, char **argv, struct error *err);
/* Whether the reference is of one that the stack does not have yet. */
bool pull_is_pending(const char *reference);
