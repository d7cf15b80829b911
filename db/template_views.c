#include "db/template_views.h"

#include "common/template.h"
#include "db/sandbox_views.h"
#include "db/template_releases.h"

/* clang-format off */
#define BUILD_STATUS \
    "CASE b.state WHEN 'waiting' THEN 'waiting' WHEN 'succeeded' THEN 'ready'" \
    " ELSE CASE WHEN b.completed_at IS NULL THEN 'building' ELSE 'error' END END"
#define BUILD_SIZE(column) \
    "coalesce(r." column ", (b.recipe #>> '{resources," column "}')::integer, 0)"
/* Describes the build `b` and its release `r`, either of which may be NULL. */
#define BUILD_VIEW \
    "jsonb_strip_nulls(jsonb_build_object('buildID', coalesce(right(b.id, 36), '" NIL_UUID "')," \
    " 'status', CASE WHEN b.id IS NULL THEN 'ready' ELSE " BUILD_STATUS " END," \
    " 'createdAt', coalesce(b.created_at, r.built_at), 'finishedAt', b.completed_at," \
    " 'updatedAt', coalesce(b.completed_at, b.created_at, r.built_at)," \
    " 'cpuCount', " BUILD_SIZE("vcpu") ", 'memoryMB', " BUILD_SIZE("memory_mib") "," \
    " 'diskSizeMB', " BUILD_SIZE("disk_mib") ", 'envdVersion', '" E2B_ENVD_VERSION "'," \
    " 'maxCpuCount', b.recipe #> '{e2b,maxCpuCount}', 'maxMemoryMB', b.recipe #> '{e2b,maxMemoryMB}'))"

/* A row `t` for each template that organization $1 may see. */
#define FROM_TEMPLATES \
    " FROM (SELECT org_id, name, min(time) created_at, max(time) updated_at FROM (" \
    "   SELECT org_id, name, built_at AS time FROM template_releases WHERE org_id IN ('', $1)" \
    "   UNION ALL SELECT org_id, template, created_at FROM builds" \
    "    WHERE org_id = $1 AND completed_at IS NULL) changes GROUP BY org_id, name) t" \
    " LEFT JOIN published_templates USING (org_id, name)" \
    " LEFT JOIN LATERAL (SELECT " BUILD_VIEW " build, r.description, tag IS NOT NULL is_default" \
    "   FROM template_releases r" \
    "   LEFT JOIN template_tags g ON (g.org_id, g.name, g.digest, tag)" \
    "    = (r.org_id, r.name, r.digest, '" DEFAULT_TAG "')" \
    "   LEFT JOIN builds b ON (b.org_id, template, b.digest) = (r.org_id, r.name, r.digest)" \
    "   WHERE (r.org_id, r.name) = (t.org_id, t.name)" \
    "   ORDER BY tag IS NULL, built_at DESC, b.id DESC LIMIT 1) shown ON true"
/* A template with no default tag is listed with the sizes of its newest release. */
#define TEMPLATE_VIEW \
    "jsonb_build_object('buildID', '" NIL_UUID "', 'cpuCount', 0, 'memoryMB', 0, 'diskSizeMB', 0," \
    " 'envdVersion', '" E2B_ENVD_VERSION "') || coalesce(build - 'status' - 'finishedAt', '{}')" \
    " || jsonb_strip_nulls(jsonb_build_object('description', description," \
    "  'defaultBuild', CASE WHEN is_default THEN build END))" \
    " || jsonb_build_object('templateID', name, 'names', ARRAY[coalesce(public_name, name)]," \
    "  'aliases', ARRAY[name], 'public', org_id = '' OR public_name IS NOT NULL," \
    "  'isDefault', org_id = '', 'createdAt', created_at," \
    "  'updatedAt', updated_at, 'createdBy', null, 'lastSpawnedAt', null, 'spawnCount', 0," \
    "  'buildCount', (SELECT count(*) FROM builds WHERE org_id = t.org_id AND template = name)," \
    "  'buildStatus', coalesce((SELECT " BUILD_STATUS " FROM builds b WHERE org_id = t.org_id" \
    "    AND template = name ORDER BY tags ? '" DEFAULT_TAG "' DESC, id DESC LIMIT 1), 'ready')) item"
/* clang-format on */

int db_template_view_e2b(const char *org_id, const char *name, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "SELECT " TEMPLATE_VIEW FROM_TEMPLATES
                         " WHERE name = $2 ORDER BY org_id DESC LIMIT 1",
                         org_id, name);
}

int db_template_list_e2b(const char *org_id, struct db_page page, struct page_row **rows,
                         struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT name AS key, " TEMPLATE_VIEW FROM_TEMPLATES
                    " WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3",
                    org_id, page.after ?: "", DECIMAL(page.limit));
}

int db_template_list_e2b_builds(const char *org_id, const char *name,
                                const struct e2b_build_filter *filter, struct db_page page,
                                struct page_row **rows, struct error *err)
{
    /* clang-format off */
    return db_query(
        NULL, page_row, rows, err,
        "SELECT b.id AS key, " BUILD_VIEW " || jsonb_build_object('tags', pointing) item"
        " FROM builds b LEFT JOIN template_releases r"
        "  ON (r.org_id, r.name, r.digest) = (b.org_id, template, b.digest),"
        "  LATERAL (SELECT ARRAY(SELECT tag FROM template_tags g"
        "   WHERE (g.org_id, g.name, g.digest) = (r.org_id, r.name, r.digest)"
        "    AND right(b.id, 36) = " RELEASE_BUILD_UUID " ORDER BY tag) pointing) p"
        " WHERE b.org_id = $1 AND template = $2 AND b.id < coalesce($3, '~')"
        "  AND (b.state <> 'succeeded' OR r.digest IS NOT NULL)"
        "  AND ($5::text IS NULL OR " BUILD_STATUS " = ANY (string_to_array($5, ',')))"
        "  AND ($6::text IS NULL OR pointing && string_to_array($6, ','))"
        " ORDER BY b.id DESC LIMIT $4",
        org_id, name, page.after, DECIMAL(page.limit), filter->statuses, filter->tags);
    /* clang-format on */
}

int db_template_get_e2b_options(const char *org_id, const char *name, const char *digest,
                                json_t **options, struct error *err)
{
    return db_query_view(options, err,
                         "SELECT recipe -> 'e2b' item FROM builds"
                         " WHERE org_id = $1 AND template = $2 AND digest = $3"
                         " ORDER BY id DESC LIMIT 1",
                         org_id, name, digest);
}

int db_template_view_e2b_tags(const char *org_id, const char *name, json_t **view,
                              struct error *err)
{
    return db_query_view(
        view, err,
        "SELECT coalesce(json_agg(json_build_object('tag', tag, 'createdAt', tagged_at,"
        "  'buildID', " RELEASE_BUILD_UUID ") ORDER BY tag)"
        "  FILTER (WHERE tag IS NOT NULL), '[]') item" FROM_TAGGED_RELEASES
        " WHERE org_id IN ('', $1) AND name = $2 GROUP BY org_id ORDER BY org_id DESC LIMIT 1",
        org_id, name);
}
