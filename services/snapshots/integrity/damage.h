/*
 * Reports of corrupt or missing objects. The reports are kept in object storage, so that any node
 * with a good copy can see them and repair the object. These functions block.
 */
#pragma once

#include "lib/error.h"
#include "lib/map.h"

/* A report is an empty object whose key is this prefix followed by the damaged object's key. */
#define DAMAGE_PREFIX "damaged/"

/* Does nothing if the key is already reported. */
int damage_report(const char *key, struct error *err) MUST_CHECK;
/* Deletes the key's report, if there is one. */
int damage_clear(const char *key, struct error *err) MUST_CHECK;
/* Adds every reported key to the set `keys`. */
int damage_list(struct map *keys, struct error *err) MUST_CHECK;
