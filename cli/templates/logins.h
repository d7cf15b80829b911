/* Finds the logins for the registries that a recipe's images come from. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"

/* What the command line says about the registry. `user` and `password` may be NULL. */
struct registry_options {
    const char *user, *password;
    bool insecure;
};

/*
 * Adds logins to the recipe. `options` are for one registry: that of the image that the target
 * starts from, or else of the first image. Other logins come from Docker's configuration file.
 */
int logins_add(json_t *recipe, const struct registry_options *options, struct error *err)
    MUST_CHECK;
