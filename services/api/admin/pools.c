#include "services/api/admin/pools.h"

#include <string.h>

#include "common/template.h"
#include "db/expressions.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/service/settings.h"
#include "services/api/http/paging.h"
#include "services/api/sandboxes/source.h"

#define MAX_VMS 1000
#define MAX_ORG_LENGTH 256

#define SELECT_POOLS \
    "SELECT id AS key, json_build_object('id', id, 'org_id', nullif(org_id, '')," \
    "  'template', template, 'snapshot_id', snapshot_id, 'minimum', minimum, 'maximum', maximum," \
    "  'resources', json_build_object('vcpu', vcpu, 'memory_mib', memory_mib," \
    "    'disk_mib', disk_mib)," \
    "  'ready', (SELECT coalesce(sum((warm ->> concat_ws('/', source, p.vcpu, p.memory_mib," \
    "    disk_mib))::int), 0) FROM nodes WHERE " NODE_IS_ALIVE ")) item" \
    " FROM " POOL_KINDS("$1") " p"

int pools_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(untyped_query(NULL, &rows, err, SELECT_POOLS " WHERE id > $2 ORDER BY id LIMIT $3",
                      setting_text(SETTING_POOL), page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
}

/* The rest of the request then names that organization's templates and snapshots. */
static int act_for_org(const struct input *body, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    const char *org = body->request->org_id.text;
    int found;

    TRY(input_text(body, "org", MAY, MAX_ORG_LENGTH, &org, err));
    TRY(found =
            untyped_query(NULL, &row, err,
                          "SELECT id FROM orgs WHERE $1 IN (id, name) ORDER BY id = $1 DESC", org));
    if (!found)
        return input_refuse(body, "org", err, "there is no organization '%s'", org);
    body->request->org_id = id_copy(untyped_text(row, 0, "id"));
    return 0;
}

/*
 * The columns that tell pools apart. A size that is the origin's own is left out, and so follows a
 * tag to its next release.
 */
static json_t *describe(const struct origin *origin)
{
    const PGresult *row = origin->row;
    json_t *pool = json_pack("{s:s}", "org_id", untyped_text(row, 0, "org_id"));
    const struct {
        const char *name;
        int64_t value;
    } sizes[] = {{"vcpu", origin->shape.vcpu},
                 {"memory_mib", origin->shape.memory_mib},
                 {"disk_mib", origin->shape.disk_mib}};

    for (size_t i = 0; i < COUNT(sizes); i++)
        if (sizes[i].value != untyped_integer(row, 0, sizes[i].name))
            json_object_set_new(pool, sizes[i].name, json_integer(sizes[i].value));
    if (origin->is_snapshot) {
        json_object_set_new(pool, "snapshot_id", json_string(untyped_text(row, 0, "snapshot_id")));
        return pool;
    }

    const char *name = untyped_text(row, 0, "name"), *rest = origin->template + strlen(name);
    json_object_set_new(pool, "name", json_string(name));
    if (*rest == '@')
        json_object_set_new(pool, "digest", json_string(untyped_text(row, 0, "digest")));
    else
        json_object_set_new(pool, "tag", json_string(text_after(rest, ":") ?: DEFAULT_TAG));
    return pool;
}

static int remove_pool(struct request *request, const char *pool, struct error *err)
{
    int removed;

    TRY(removed = untyped_query(NULL, NULL, err, "DELETE FROM pools WHERE id = $1", pool));
    if (!removed)
        return refuse(request, err, NOT_FOUND,
                      "there is no such pool to remove; the default one is set by berth up --pool");
    return reply_json(request, 200, json_pack("{s:n}", "pool"));
}

int pool_put(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ORIGIN struct origin origin = {0};
    AUTO_RESULT PGresult *row = NULL;
    int64_t minimum = 0, maximum;
    struct id id;

    TRY(input_integer(&body, "minimum", MUST, 0, MAX_VMS, &minimum, err));
    maximum = minimum;
    TRY(input_integer(&body, "maximum", MAY, minimum, MAX_VMS, &maximum, err));
    TRY(act_for_org(&body, err));
    TRY(origin_read(&body, &origin, err));

    json_auto_t *columns = describe(&origin);
    AUTO_FREE char *text = json_serialize(columns);
    FORMAT(id.text, "pool_%.16s", digest_of_text(text).text);
    if (maximum == 0)
        return remove_pool(request, id.text, err);
    TRY(untyped_query(NULL, NULL, err,
                      "INSERT INTO pools SELECT $1, org_id, name, tag, digest, snapshot_id, vcpu,"
                      "  memory_mib, disk_mib, $3, $4 FROM json_populate_record(NULL::pools, $2)"
                      " ON CONFLICT (id) DO UPDATE SET minimum = $3, maximum = $4",
                      id.text, text, DECIMAL(minimum), DECIMAL(maximum)));

    int found = untyped_query(NULL, &row, err, SELECT_POOLS " WHERE id = $2", "0", id.text);
    TRY(found);
    return reply_json(request, 200,
                      json_pack("{s:o?}", "pool", found ? untyped_json(row, 0, "item") : NULL));
}
