/* Deleting the rows that would otherwise only accumulate. */
#pragma once

#include "lib/error.h"

/* A chore. */
int retention_enforce(struct error *err);
