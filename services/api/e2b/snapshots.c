#include "services/api/e2b/snapshots.h"

#include <string.h>

#include "db/snapshots.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/api/e2b/identity.h"
#include "services/api/e2b/views.h"
#include "services/api/sandboxes/operations.h"
#include "services/api/snapshots/snapshots.h"

#define DEFAULT_TAG ":default"
#define MAX_NAME_LENGTH 200

/* A NULL name gives the label of unnamed snapshots. */
static char *label_of(const char *name)
{
    return xasprintf(E2B_LABEL_PREFIX "%s%s", name ?: "",
                     !name || strchr(name, ':') ? "" : DEFAULT_TAG);
}

static int read_name(const struct input *input, const char **name, struct error *err)
{
    TRY(input_text(input, "name", FIELD_OPTIONAL, MAX_NAME_LENGTH, name, err));
    return !*name || text_made_of(*name, LETTERS DIGITS "._-/:", MAX_NAME_LENGTH)
               ? 0
               : input_refuse(input, "name", err, "must be letters, digits and . _ - / :");
}

int e2b_snapshot_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_t *view = NULL;
    json_auto_t *result = NULL;
    const char *name = NULL;
    bool keeps_memory = true;
    struct id id;

    TRY(read_name(&body, &name, err));
    TRY(input_boolean(&body, "memory", &keeps_memory, err));
    TRY(e2b_read_sandbox_id(request, &id, err));

    AUTO_FREE char *label = label_of(name);
    json_auto_t *arguments = json_pack("{s:s}", "label", label);
    /* The checkpoint is taken even if the client disconnects, so the step after it must run too. */
    AUTO_SHIELD bool shield = fiber_shield();
    TRY(operation_run(request, id, OP_CHECKPOINT, arguments, &result, err));
    TRY(db_snapshot_adapt_for_e2b(json_get_text(result, "snapshot_id"), id.text, keeps_memory,
                                  &view, err));
    return view
               ? reply_json(request, 201, view)
               : refuse(request, err, CONFLICT, "the snapshot was deleted as soon as it was taken");
}

int e2b_snapshots_list(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    const char *sandbox = NULL, *name = NULL;
    AUTO_ROWS struct page_row *rows = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(input_text(&query, "sandboxID", FIELD_OPTIONAL, MAX_NAME_LENGTH, &sandbox, err));
    TRY(read_name(&query, &name, err));

    struct id sandbox_id = id_from_digits("sbx_", sandbox);
    TRY(db_snapshot_list_e2b(request->org_id.text, sandbox ? sandbox_id.text : NULL, name,
                             e2b_page_range(&page), &rows, err));
    return e2b_page_reply(request, &page, rows, err);
}

/* Newest first. */
static int find(struct request *request, const char *reference, struct e2b_snapshot_row **rows,
                struct error *err)
{
    AUTO_FREE char *label = label_of(reference);

    return db_snapshot_find_e2b(request->org_id.text, reference, label, rows, err);
}

int e2b_substitute_snapshot(struct request *request, json_t *create, bool *found, struct error *err)
{
    AUTO_ROWS struct e2b_snapshot_row *rows = NULL;

    TRY(find(request, json_get_text(create, "template"), &rows, err));
    *found = rows != NULL;
    if (!*found)
        return 0;

    json_t *env = json_incref(rows->env) ?: json_object();
    json_object_update(env, json_object_get(create, "env"));
    json_object_set_new(create, "env", env);
    json_object_set_new(create, "snapshot_id", json_string(rows->id));
    json_object_del(create, "template");
    return 0;
}

int e2b_snapshots_delete(struct request *request, const char *reference, bool *found,
                         struct error *err)
{
    AUTO_ROWS struct e2b_snapshot_row *rows = NULL;

    TRY(find(request, reference, &rows, err));
    for (size_t i = 0; i < db_row_count(rows); i++)
        TRY(snapshot_remove(request, rows[i].id, err));
    *found = db_row_count(rows) > 0;
    return 0;
}
