/* Deletes the snapshots that Berth took by itself, keeping fewer of them as they get older. */
#pragma once

#include "lib/error.h"

/* A periodic task. Each run continues after the last, so its work does not grow with the table. */
int thinning_run(struct error *err) MUST_CHECK;
