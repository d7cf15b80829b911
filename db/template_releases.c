#include "db/template_releases.h"

#include "common/template.h"
#include "db/builds.h"
#include "db/template_tags.h"

/* Whether organization $1 sees the release `r`. */
#define IS_VISIBLE \
    "org_id = (SELECT max(org_id) FROM template_releases" \
    " WHERE name = r.name AND org_id IN ('', $1))"

#define TEMPLATE_VIEW \
    "json_build_object('name', name, 'description', max(description)," \
    " 'created_at', min(built_at), 'updated_at', max(built_at)," \
    " 'variants', json_agg(json_build_object(" \
    "  'reference', name || coalesce(':' || tag, '@sha256:' || digest)," \
    "  'content_hash', 'sha256:' || digest, 'runtime', 'fc', 'arch', 'x86_64'," \
    "  'built_at', built_at, 'artifact_size_bytes', size_bytes," \
    "  'has_base_snapshot', true, 'base_snapshot_size_bytes', null, 'snapshots', '[]'::json," \
    "  'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib," \
    "   'disk_mib', disk_mib))" \
    "  ORDER BY built_at DESC, tag)) item"

int db_template_release_find(const char *org_id, const char *name, const char *tag,
                             const char *digest_prefix, struct release_row **rows,
                             struct error *err)
{
    return db_query(
        NULL, release_row, rows, err,
        "SELECT org_id, name, digest, snapshot_id, vcpu, memory_mib, disk_mib,"
        "  CASE org_id WHEN '' THEN size_bytes ELSE disk_mib::bigint << 20 END min_disk_bytes"
        " FROM template_releases r WHERE " IS_VISIBLE " AND name = $2 AND (starts_with(digest, $4)"
        "  OR digest = (SELECT digest FROM template_tags"
        "    WHERE org_id = r.org_id AND name = $2 AND tag = $3)"
        "  OR digest = (SELECT digest FROM builds WHERE id = '" BUILD_PREFIX "' || $3))",
        org_id, name, tag, digest_prefix);
}

int db_template_release_exists(const char *org_id, const char *name, const char *tag, bool *exists,
                               struct error *err)
{
    return db_exists(NULL, exists, err,
                     "SELECT" FROM_TAGGED_RELEASES " WHERE org_id IN ('', $1) AND name = $2"
                     "  AND ($3::text IS NULL OR tag = $3) LIMIT 1",
                     org_id, name, tag);
}

int db_template_release_find_owner(const char *org_id, const char *name,
                                   struct template_owner_row **row, struct error *err)
{
    return db_query(NULL, template_owner_row, row, err,
                    "SELECT org_id = '' is_built_in FROM ("
                    "  SELECT org_id FROM template_releases WHERE name = $2 AND org_id IN ('', $1)"
                    "  UNION SELECT org_id FROM builds"
                    "    WHERE org_id = $1 AND template = $2 AND completed_at IS NULL"
                    "  ORDER BY org_id DESC LIMIT 1) owner",
                    org_id, name);
}

int db_template_release_find_build(const char *org_id, const char *name, const char *digest,
                                   struct id *uuid, struct error *err)
{
    return db_query_id(NULL, uuid, err,
                       "SELECT " RELEASE_BUILD_UUID " id"
                       " FROM (VALUES ($1, $2, $3)) r (org_id, name, digest)",
                       org_id, name, digest);
}

int db_template_release_get_start_policy(const char *snapshot_id, struct start_policy_row **row,
                                         struct error *err)
{
    return db_query(NULL, start_policy_row, row, err,
                    "SELECT org_id, network_policy FROM start_policy($1)", snapshot_id);
}

int db_template_release_count(const char *org_id, const char *except_digest, int64_t *count,
                              struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM template_releases"
                            " WHERE org_id = $1 AND digest IS DISTINCT FROM $2",
                            org_id, except_digest);
}

int db_template_view(const char *org_id, const char *name, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "SELECT " TEMPLATE_VIEW FROM_TAGGED_RELEASES " WHERE " IS_VISIBLE
                         " AND name = $2 GROUP BY name",
                         org_id, name);
}

int db_template_list(const char *org_id, struct db_page page, struct page_row **rows,
                     struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT name AS key, " TEMPLATE_VIEW FROM_TAGGED_RELEASES " WHERE " IS_VISIBLE
                    " AND name > $2 GROUP BY name ORDER BY name LIMIT $3",
                    org_id, page.after ?: "", DECIMAL(page.limit));
}

int db_template_release_delete_all(const char *org_id, const char *name, struct error *err)
{
    return db_execute(NULL, err, "DELETE FROM template_releases WHERE org_id = $1 AND name = $2",
                      org_id, name);
}

int db_template_release_delete_untagged(const char *org_id, const char *name, struct error *err)
{
    return db_execute(
        NULL, err,
        "DELETE FROM template_releases WHERE org_id = $1 AND name = $2 AND digest NOT IN"
        " (SELECT digest FROM template_tags WHERE org_id = $1 AND name = $2)",
        org_id, name);
}

void db_template_release_insert_built(struct db *transaction, const struct build_outcome *outcome)
{
    db_defer(transaction,
             "INSERT INTO template_releases (org_id, name, digest, snapshot_id, description,"
             "    size_bytes, vcpu, memory_mib, disk_mib, built_at, network_policy)"
             "  SELECT org_id, template, $2, $3, recipe ->> 'description',"
             "    coalesce(nullif($7::bigint, 0), (SELECT min(size_bytes) FROM template_releases"
             "      WHERE org_id = builds.org_id AND digest = $2), $6::int::bigint << 20),"
             "    $4, $5, $6, now(), nullif(recipe -> 'network_policy', 'null')"
             "  FROM builds WHERE attempt_id = $1"
             " ON CONFLICT (org_id, name, digest) DO UPDATE SET description = excluded.description",
             outcome->attempt_id, outcome->digest, outcome->snapshot_id,
             DECIMAL(outcome->shape->vcpu), DECIMAL(outcome->shape->memory_mib),
             DECIMAL(outcome->shape->disk_mib), DECIMAL(outcome->used_bytes));
}

int db_template_release_insert_built_in(const struct template_release *release, bool *tagged,
                                        struct error *err)
{
    /* clang-format off */
    return db_exists(
        NULL, tagged, err,
        "WITH added AS (INSERT INTO template_releases (org_id, name, digest, snapshot_id,"
        "    description, size_bytes, vcpu, memory_mib, disk_mib, built_at)"
        "  VALUES ('', $1, $2, $3, $4, $5, $6, $7, $8, to_timestamp($9::bigint / 1e6))"
        "  ON CONFLICT DO NOTHING RETURNING built_at) "
        SET_BUILT_IN_TAGS("SELECT '', $1, '" DEFAULT_TAG "', $2 FROM added"
        "  WHERE NOT EXISTS (SELECT FROM template_releases"
        "    WHERE org_id = '' AND name = $1 AND built_at > added.built_at)"),
        release->name, release->digest, release->snapshot_id, release->description,
        DECIMAL(release->size_bytes), DECIMAL(release->shape->vcpu),
        DECIMAL(release->shape->memory_mib), DECIMAL(release->shape->disk_mib),
        DECIMAL(release->built_us));
    /* clang-format on */
}
