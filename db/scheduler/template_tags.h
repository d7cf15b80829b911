/* The scheduler's statements on the table `template_tags`. */
#pragma once

#include "lib/postgres/query.h"

/* Part of a statement. It sets a tag for each row (org_id, name, tag, digest) of `query`. */
#define SET_BUILT_IN_TAGS(query) \
    "INSERT INTO template_tags (org_id, name, tag, digest) " query \
    " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = excluded.digest"

/* Points the tags that an attempt's build asked for at the release with this digest. */
void db_template_tag_set_from_build(struct db *transaction, const char *attempt_id,
                                    const char *digest);
