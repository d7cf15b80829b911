/* The scheduler's statements on the table `template_releases`. */
#pragma once

#include "lib/postgres/query.h"
#include "schemas/codec/record.h"

/* Inserts the release that a successful attempt has made. */
void db_template_release_insert_built(struct db *transaction, const struct build_outcome *outcome);
/*
 * Inserts a release of a built-in template, unless it is known. If it is also the newest one, it
 * gets the default tag, and `*tagged` is true.
 */
int db_template_release_insert_built_in(const struct template_release *release, bool *tagged,
                                        struct error *err) MUST_CHECK;
