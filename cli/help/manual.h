/* Writes the manual page from the commands' own help. */
#pragma once

#include "cli/dispatch.h"

/* Prints berth(1) as roff, and returns an exit status. */
int manual_print(const struct command *root);
