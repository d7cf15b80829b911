#include "services/api/e2b/snapshots.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/api/e2b/identity.h"
#include "services/api/e2b/views.h"
#include "services/api/sandboxes/operations.h"
#include "services/api/snapshots/snapshots.h"

#define LABEL_PREFIX "e2b:"
#define DEFAULT_TAG ":default"
#define MAX_NAME_LENGTH 200

#define SNAPSHOT_ITEM \
    "json_build_object('snapshotID', id, 'names', CASE label WHEN '" LABEL_PREFIX "' THEN '[]'" \
    " ELSE json_build_array(substr(label, length('" LABEL_PREFIX "') + 1)) END) item"

/* NULL gives the label of those that have no name. */
static char *label_of(const char *name)
{
    return xasprintf(LABEL_PREFIX "%s%s", name ?: "",
                     !name || strchr(name, ':') ? "" : DEFAULT_TAG);
}

static int read_name(const struct input *input, const char **name, struct error *err)
{
    TRY(input_text(input, "name", MAY, MAX_NAME_LENGTH, name, err));
    return !*name || text_made_of(*name, LETTERS DIGITS "._-/:", MAX_NAME_LENGTH)
               ? 0
               : input_refuse(input, "name", err, "must be letters, digits and . _ - / :");
}

int e2b_snapshot_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_RESULT PGresult *row = NULL;
    json_auto_t *result = NULL;
    const char *name = NULL;
    bool keeps_memory = true;
    struct id id;
    int found;

    TRY(read_name(&body, &name, err));
    TRY(input_boolean(&body, "memory", &keeps_memory, err));
    TRY(e2b_take_sandbox(request, &id, err));

    AUTO_FREE char *label = label_of(name);
    json_auto_t *arguments = json_pack("{s:s}", "label", label);
    /* The snapshot is taken even if the client leaves, and must then be completed too. */
    AUTO_SHIELD bool shield = fiber_shield();
    TRY(operation_run(request, id, "checkpoint_sandbox", arguments, &result, err));
    TRY(found =
            untyped_query(NULL, &row, err,
                          "UPDATE snapshots SET env = (SELECT env FROM sandboxes WHERE id = $2),"
                          "  type = CASE WHEN $3 THEN type ELSE 'disk' END"
                          " WHERE id = $1 RETURNING " SNAPSHOT_ITEM,
                          json_get_text(result, "snapshot_id"), id.text, DECIMAL(keeps_memory)));
    return found
               ? reply_json(request, 201, untyped_json(row, 0, "item"))
               : refuse(request, err, CONFLICT, "the snapshot was deleted as soon as it was taken");
}

int e2b_snapshots_list(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    const char *sandbox = NULL, *name = NULL;
    AUTO_RESULT PGresult *rows = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(input_text(&query, "sandboxID", MAY, MAX_NAME_LENGTH, &sandbox, err));
    TRY(read_name(&query, &name, err));

    struct id sandbox_id = id_from_digits("sbx_", sandbox);
    TRY(untyped_query(
        NULL, &rows, err,
        "SELECT id AS key, " SNAPSHOT_ITEM " FROM snapshots"
        " WHERE org_id = $1 AND id < coalesce($2, '~') AND state = 'ready'"
        "  AND label IS NOT NULL AND cached_at IS NULL"
        "  AND starts_with(label, '" LABEL_PREFIX "') AND (sandbox_id = $4) IS NOT false"
        "  AND (id = $5 OR starts_with(label || ':', '" LABEL_PREFIX "' || $5 || ':'))"
        "    IS NOT false"
        " ORDER BY id DESC LIMIT $3",
        request->org_id.text, page.after, DECIMAL(page.limit + 1), sandbox ? sandbox_id.text : NULL,
        name));
    return e2b_page_reply(request, &page, rows, err);
}

/* Newest first. */
static int find(struct request *request, const char *reference, PGresult **rows, struct error *err)
{
    AUTO_FREE char *label = label_of(reference);

    return untyped_query(NULL, rows, err,
                         "SELECT id, env FROM snapshots WHERE org_id = $1 AND state = 'ready'"
                         " AND (id = $2 OR (label = $3 AND cached_at IS NULL)) ORDER BY id DESC",
                         request->org_id.text, reference, label);
}

int e2b_snapshot_instead(struct request *request, json_t *create, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int found = find(request, json_get_text(create, "template"), &rows, err);

    if (found <= 0)
        return found;

    json_t *env = untyped_json(rows, 0, "env") ?: json_object();
    json_object_update(env, json_object_get(create, "env"));
    json_object_set_new(create, "env", env);
    json_object_set_new(create, "snapshot_id", json_string(untyped_text(rows, 0, "id")));
    json_object_del(create, "template");
    return 1;
}

int e2b_snapshots_delete(struct request *request, const char *reference, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count = find(request, reference, &rows, err);

    for (int row = 0; row < count; row++)
        TRY(snapshot_forget(request, untyped_text(rows, row, "id"), err));
    return count;
}
