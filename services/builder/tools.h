/*
 * Runs the builder's own scripts in a sandbox. They use a static BusyBox, so they need nothing from
 * the image. BusyBox is copied to a tmpfs, so it does not end up on the template's disk.
 */
#pragma once

#include "services/builder/job.h"

#define TOOLS_DIRECTORY "/dev/.berth-build"

/* Reads BusyBox and the archiver from the host. Call this once, at startup. */
int tools_load(struct error *err) MUST_CHECK;
/* Copies guest/archiver to the sandbox, for a script that packs or unpacks an input. */
int tools_add_archiver(struct job *job, struct error *err) MUST_CHECK;
/* Returns the text of a file in scripts/, which must exist. */
const char *tools_script(const char *name);
/*
 * Runs a script as root. Takes ownership of `variables`, an object of strings that becomes its
 * environment. Also takes `input`, which is as for sandbox_run, or NULL.
 */
int tools_run(struct job *job, const char *name, json_t *variables, json_t *input,
              struct error *err) MUST_CHECK;
/* Returns a new `input` for a build context, or NULL for NULL. */
json_t *tools_context(const char *hash);
/* Returns a boolean field as a script takes it: "yes", or "". */
const char *tools_flag(const json_t *object, const char *name);
