/* How templates are named, and which are built in. */
#pragma once

#define DEFAULT_TEMPLATE "seed"
#define DEFAULT_TAG "latest"

/* Under the state directory. guest/recipes/maker takes requests for built-in templates here. */
#define MAKER_DIRECTORY "run/maker"

/* The names, ending with NULL. Each has a recipe in guest/recipes/templates. */
extern const char *const built_in_templates[];
/*
 * If `reference` means the latest release of a built-in template, returns its name, or else NULL.
 */
const char *template_built_in(const char *reference);
