/* Runs a template build, for any command that needs one. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

/*
 * Submits the recipe, and prints the build's log on standard error until it ends. Gives the digest
 * of the release, which the caller frees.
 */
int template_build(const char *name, json_t *recipe, char **digest, struct error *err) MUST_CHECK;
