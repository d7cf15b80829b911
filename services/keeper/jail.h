/* Turning a child of the keeper into a confined VMM. */
#pragma once

#include "lib/error.h"
#include "schemas/record.h"

/* Returns only if it fails. Standard output and error must be the console already. */
int jail_exec(const struct keeper_launch *request, struct error *err);
