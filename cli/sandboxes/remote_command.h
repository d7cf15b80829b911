/*
 * Running a command in a sandbox as if it were local: its input, its output, signals and its
 * status.
 */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

/*
 * Takes the command request, and returns the command's exit status. Signals must have been caught.
 */
int remote_command_run(const char *sandbox_id, json_t *request, struct error *err) MUST_CHECK;
