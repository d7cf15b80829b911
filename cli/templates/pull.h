/* Getting and refreshing the built-in templates, which are made on the host from its package
 * sources. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* `berth template pull`. */
int command_template_pull(int argc, char **argv, struct error *err);
/* Whether the reference is of one that the stack does not have yet. */
bool template_is_not_made_yet(const char *reference);
