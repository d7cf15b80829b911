/*
 * The builder's own scripts, and the static BusyBox that runs them in a sandbox, so that a step
 * needs nothing of the image. BusyBox is put in the guest's memory, not on its disk.
 */
#pragma once

#include "services/builder/job.h"

#define TOOLS_DIRECTORY "/run/berth-build"

int tools_load(struct error *err) MUST_CHECK;
/* The text of a file in scripts/. */
const char *tools_script(const char *name);
/*
 * Runs a script as root. Takes `variables`, an object of strings. `context`, which
 * may be NULL, is its input.
 */
int tools_run(struct job *job, const char *name, json_t *variables, const char *context,
              struct error *err) MUST_CHECK;
