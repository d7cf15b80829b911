/*
 * Reports of objects that are corrupt or missing. They are kept in object storage, so that any node
 * with a good copy learns of them. These calls block.
 */
#pragma once

#include "lib/error.h"
#include "lib/map.h"

/* A report is an empty object, under this prefix and then the key that it is about. */
#define DAMAGE_REPORTS "damaged/"

/* Leaves a report that is there as it is. */
int damage_report(const char *key, struct error *err) MUST_CHECK;
int damage_withdraw(const char *key, struct error *err) MUST_CHECK;
/* Adds the keys that are reported to a set. */
int damage_list(struct map *keys, struct error *err) MUST_CHECK;
