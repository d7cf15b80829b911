/* How templates are named, and which are built in. */
#pragma once

#define DEFAULT_TEMPLATE "seed"
#define DEFAULT_TAG "latest"

/* Under the state directory: where guest/recipes/maker takes requests. */
#define MAKER_DIRECTORY "run/maker"

/* The SQL for every pool and what it holds. `count` is that of the default one. */
#define POOL_KINDS(count) "pool_kinds('" DEFAULT_TEMPLATE "', '" DEFAULT_TAG "', " count ")"

/* Each has a recipe in guest/recipes/templates. Ends with NULL. */
extern const char *const built_in_templates[];
/* The name of the built-in template whose latest release a reference means, or NULL. */
const char *template_built_in(const char *reference);
