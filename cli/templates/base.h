/* Decides what a name after FROM or --from means. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

/*
 * Gives a new `from` for a recipe: a template if there is one of that name, or else an image. An
 * image archive, whose path may be relative to `directory`, is uploaded.
 */
int base_resolve(const char *name, const char *directory, json_t **from, struct error *err)
    MUST_CHECK;
/* The same for --from, where a snapshot's label or id comes before an image. */
int base_resolve_option(const char *name, json_t **from, struct error *err) MUST_CHECK;
/*
 * Always fails, with a build's error. A mistyped stage, template or checkpoint is taken for an
 * image that then cannot be fetched, so in that case this says what has happened.
 */
int base_explain_failure(const char *failure, struct error *err) MUST_CHECK;
