/* Deletes the rows that would otherwise accumulate without limit. */
#pragma once

#include "lib/error.h"

/* A periodic task. */
int retention_delete_old_records(struct error *err) MUST_CHECK;
