/* Translates RUN, with its mounts. */
#pragma once

#include "cli/templates/dockerfile/stage.h"

int run_translate(struct stage *stage, struct error *err) MUST_CHECK;
/* Returns a new object with the options of a --mount, by their usual names and not yet expanded. */
json_t *run_mount_options(const char *flag);
/* Returns whether every RUN gets this --build-arg, without an ARG. */
bool run_is_proxy_argument(const char *name);
