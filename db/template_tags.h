/* The table `template_tags`. Each tag of a template points to one of its releases. */
#pragma once

#include "db/results.h"

/* Part of a statement. It sets a tag for each row (org_id, name, tag, digest) of `query`. */
#define SET_BUILT_IN_TAGS(query) \
    "INSERT INTO template_tags (org_id, name, tag, digest) " query \
    " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = excluded.digest"

/* Reads */

/* Tells whether a built-in template has any tag, which it gets once it has been made. */
int db_template_tag_exists_built_in(const char *name, bool *exists, struct error *err) MUST_CHECK;
/* `except_reference` is NAME:TAG, or NULL. */
int db_template_tag_count(const char *org_id, const char *except_reference, int64_t *count,
                          struct error *err) MUST_CHECK;

/* Writes */

/* Points tags, given as an array of strings, to the release with that digest. */
int db_template_tag_set(const char *org_id, const char *name, const json_t *tags,
                        const char *digest, struct error *err) MUST_CHECK;
/* `deleted` says whether the template had any of the tags. */
int db_template_tag_delete(const char *org_id, const char *name, const json_t *tags, bool *deleted,
                           struct error *err) MUST_CHECK;
/* Points the tags that an attempt's build asked for at the release with this digest. */
void db_template_tag_set_from_build(struct db *transaction, const char *attempt_id,
                                    const char *digest);
