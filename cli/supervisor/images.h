/* The images in the cache that a node starts guests from. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/error.h"
#include "lib/service/options.h"

#define IMAGE_KERNEL "kernel"

/* Makes what is missing, and notes in the state directory which boot image is this version's. */
int images_prepare(bool with_template, struct error *err) MUST_CHECK;
/* Makes a built-in template if it is missing or its recipe has changed; with `refresh`, always. */
int images_make_template(const char *name, bool refresh, struct error *err) MUST_CHECK;
/*
 * Has the stack, if there is one, boot new VMs with the cache's kernel, unless it was given its own
 * with --kernel. With `fetch`, the package sources' latest is put in the cache first.
 */
int images_update_kernel(bool fetch, struct error *err) MUST_CHECK;
/* Gives an object of why each is out of date, by IMAGE_KERNEL or the name of a template. */
int images_list_stale(json_t **reasons, struct error *err) MUST_CHECK;

/* settings_parse for a client command that looks into the cache, and so takes --cache. */
const char *const *images_parse_options(const struct usage *usage, int argc, char **argv);
