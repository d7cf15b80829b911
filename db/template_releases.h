/*
 * The table `template_releases`. A template is the set of releases with one name. Built-in releases
 * have an empty `org_id`, and an organization's own template hides a built-in one of the same name.
 */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"

#define NIL_UUID "00000000-0000-0000-0000-000000000000"

#define FROM_TAGGED_RELEASES \
    " FROM template_releases r LEFT JOIN template_tags USING (org_id, name, digest)"
/* The UUID of the newest build that produced the release `r`. No build made a built-in one. */
#define RELEASE_BUILD_UUID \
    "coalesce((SELECT right(max(id), 36) FROM builds WHERE org_id = r.org_id" \
    "  AND template = r.name AND digest = r.digest), '" NIL_UUID "')"

/* Rows */

DB_ROW(release_row,
    DB_TEXT(org_id)
    DB_TEXT(name)
    DB_TEXT(digest)
    DB_TEXT(snapshot_id)
    DB_INT(vcpu)
    DB_INT(memory_mib)
    DB_INT(disk_mib)
    DB_INT(min_disk_bytes));

DB_ROW(template_owner_row, DB_BOOL(is_built_in));

DB_ROW(start_policy_row,
    DB_TEXT(org_id)
    DB_TEXT(network_policy));

/* Reads */

/*
 * Finds releases by `tag`, which may also be the UUID of a build, or by a prefix of their digest.
 * One of the two is NULL.
 */
int db_template_release_find(const char *org_id, const char *name, const char *tag,
                             const char *digest_prefix, struct release_row **rows,
                             struct error *err) MUST_CHECK;
/* Looks among both the organization's own and the built-in releases. `tag` is NULL for any. */
int db_template_release_exists(const char *org_id, const char *name, const char *tag, bool *exists,
                               struct error *err) MUST_CHECK;
/* Gives a row if the template has a release or an unfinished build. */
int db_template_release_find_owner(const char *org_id, const char *name,
                                   struct template_owner_row **row, struct error *err) MUST_CHECK;
/* Gives the UUID of the newest build that produced the release, or the nil UUID. */
int db_template_release_find_build(const char *org_id, const char *name, const char *digest,
                                   struct id *uuid, struct error *err) MUST_CHECK;
/* Gives the policy for the start script of a release's disk, or of one that is being built. */
int db_template_release_get_start_policy(const char *snapshot_id, struct start_policy_row **row,
                                         struct error *err) MUST_CHECK;
/* `except_digest` may be NULL. */
int db_template_release_count(const char *org_id, const char *except_digest, int64_t *count,
                              struct error *err) MUST_CHECK;
/* A template's view includes all of its releases. */
int db_template_view(const char *org_id, const char *name, json_t **view, struct error *err)
    MUST_CHECK;
int db_template_list(const char *org_id, struct db_page page, struct page_row **rows,
                     struct error *err) MUST_CHECK;

/* Writes */

/* These two delete releases of one of the organization's own templates. */
int db_template_release_delete_all(const char *org_id, const char *name, struct error *err)
    MUST_CHECK;
int db_template_release_delete_untagged(const char *org_id, const char *name, struct error *err)
    MUST_CHECK;
/* Inserts the release that a successful attempt has made. */
void db_template_release_insert_built(struct db *transaction, const struct build_outcome *outcome);
/*
 * Inserts a release of a built-in template, unless it is known. If it is also the newest one, it
 * gets the default tag, and `*tagged` is true.
 */
int db_template_release_insert_built_in(const struct template_release *release, bool *tagged,
                                        struct error *err) MUST_CHECK;
