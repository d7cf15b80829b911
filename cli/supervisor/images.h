/* Makes the boot image and the built-in templates in the cache, by running guest/recipes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "lib/error.h"
#include "lib/service/options.h"

#define IMAGE_KERNEL "kernel"
#define IMAGE_SSH "ssh"

/*
 * Makes the boot image, and the default template if `with_template`, unless they exist. Records the
 * boot image's id in the state directory.
 */
int images_prepare(bool with_template, struct error *err) MUST_CHECK;
/* Makes a built-in template if it is missing, its recipe has changed, or `refresh` is set. */
int images_make_template(const char *name, bool refresh, struct error *err) MUST_CHECK;
/*
 * Makes the local stack, if there is one, boot new VMs with the kernel in the cache. A stack that
 * was started with --kernel keeps its own. With `fetch`, first puts the latest kernel from the
 * package sources in the cache.
 */
int images_update_kernel(bool fetch, struct error *err) MUST_CHECK;
/* Gives a new object that maps IMAGE_KERNEL, IMAGE_SSH or a template to why it is out of date. */
int images_list_stale(json_t **reasons, struct error *err) MUST_CHECK;

/* Like settings_parse, for a client command that uses the cache and so accepts --cache. */
const char *const *images_parse_options(const struct usage *usage, int argc, char **argv);
