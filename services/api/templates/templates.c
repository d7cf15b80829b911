#include "services/api/templates/templates.h"

#include <string.h>

#include "common/template.h"
#include "lib/alloc.h"
#include "services/api/http/paging.h"
#include "services/api/templates/builds.h"
#include "services/api/templates/on_demand.h"

#define DIGEST_MARK "@sha256:"
#define MIN_DIGEST_LENGTH 12
#define NAME_CHARACTERS LETTERS DIGITS "._-/"
#define MAX_NAME_LENGTH 255

/* An organization's own template hides a built-in one of the same name. */
#define VISIBLE \
    "org_id = (SELECT max(org_id) FROM template_releases WHERE name = r.name AND org_id IN ('', " \
    "$1))"

#define SELECT_TEMPLATES \
    "SELECT name AS key, json_build_object('name', name, 'description', max(description)," \
    "  'created_at', min(built_at), 'updated_at', max(built_at), 'variants', " \
    "json_agg(json_build_object(" \
    "    'reference', name || coalesce(':' || tag, '@sha256:' || digest), 'content_hash', " \
    "'sha256:' || digest," \
    "    'runtime', 'fc', 'arch', 'x86_64', 'built_at', built_at, 'artifact_size_bytes', " \
    "size_bytes," \
    "    'has_base_snapshot', true, 'base_snapshot_size_bytes', null, 'snapshots', '[]'::json," \
    "    'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib, 'disk_mib', " \
    "disk_mib))" \
    "    ORDER BY built_at DESC, tag)) item" \
    " FROM template_releases r LEFT JOIN template_tags USING (org_id, name, digest) " \
    "WHERE " VISIBLE

static int refuse_unknown(struct request *request, const char *reference, struct error *err)
{
    int result = refuse(request, err, NOT_FOUND, "template: there is no template '%s'", reference);

    request_add_detail(request, "field", "template");
    return result;
}

static int find_release(struct request *request, const char *reference, PGresult **release,
                        struct error *err)
{
    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":@"));
    const char *rest = reference + strlen(name);
    const char *digest = text_after(rest, DIGEST_MARK),
               *tag = *rest ? text_after(rest, ":") : DEFAULT_TAG;
    int found;

    if (!text_made_of(name, NAME_CHARACTERS, MAX_NAME_LENGTH) ||
        (digest ? !text_made_of(digest, HEX_DIGITS, 64) || strlen(digest) < MIN_DIGEST_LENGTH
                : !text_made_of(tag, NAME_CHARACTERS, MAX_NAME_LENGTH)))
        return refuse_field(request, err, "template",
                            "must be name, name:tag or name" DIGEST_MARK
                            " and 12 to 64 hex digits");
    TRY(found = untyped_query(
            NULL, release, err,
            "SELECT * FROM template_releases r WHERE " VISIBLE
            " AND name = $2 AND (starts_with(digest, $4)"
            "  OR digest = (SELECT digest FROM template_tags WHERE org_id = r.org_id "
            "AND name = $2 AND tag = $3)"
            "  OR digest = (SELECT digest FROM builds WHERE id = '" BUILD_PREFIX "' || $3))",
            request->org_id.text, name, tag, digest));
    if (found > 1)
        return refuse_field(request, err, "template",
                            "more than one release has a digest that starts so");
    return found;
}

int template_resolve(struct request *request, const char *reference, PGresult **release,
                     struct error *err)
{
    int found = find_release(request, reference, release, err);

    if (found == 0 && (found = first_use_make(request, reference, err)) > 0)
        found = find_release(request, reference, release, err);
    TRY(found);
    return found ? 0 : refuse_unknown(request, reference, err);
}

int templates_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(untyped_query(NULL, &rows, err,
                      SELECT_TEMPLATES " AND name > $2 GROUP BY name ORDER BY name LIMIT $3",
                      request->org_id.text, page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
}

int template_get(struct request *request, struct error *err)
{
    const char *name = request_parameter(request, "template_name");
    AUTO_RESULT PGresult *row = NULL;
    int found;

    TRY(found = untyped_query(NULL, &row, err, SELECT_TEMPLATES " AND name = $2 GROUP BY name",
                              request->org_id.text, name));
    return found ? reply_json(request, 200, untyped_json(row, 0, "item"))
                 : refuse_unknown(request, name, err);
}
