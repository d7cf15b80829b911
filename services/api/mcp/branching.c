#include "services/api/mcp/branching.h"

#include "db/sandbox_views.h"
#include "db/snapshots.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "services/api/mcp/scope.h"
#include "services/api/sandboxes/create.h"
#include "services/api/snapshots/snapshots.h"
#include "services/api/snapshots/store_connection.h"

/*
 * Agents often forget to delete a sandbox. An idle one is suspended, and then costs only storage.
 */
#define IDLE_TIMEOUT "15m"

int mcp_create(struct tool_call *call, struct error *err)
{
    struct request *request = call->arguments.request;
    struct operation operation = {id_new("op_"), id_new("sbx_"), OP_CREATE};
    AUTO_SCOPE struct scope scope = {0};

    TRY(scope_read(request, &scope, err));
    json_object_update_new(scope.create,
                           json_pack("{s:s*,s:s}", "template", tool_text(call, "template"),
                                     "idle_timeout", IDLE_TIMEOUT));
    TRY(create_commit(&(struct create_request){{request, scope.create}}, &operation, err));
    TRY(create_await(request, &operation, err));
    return tool_add_text(call, "%s", operation.sandbox_id.text);
}

int mcp_list(struct tool_call *call, struct error *err)
{
    struct request *request = call->arguments.request;
    AUTO_EXCERPT struct excerpt lines = {0};
    AUTO_ROWS struct sandbox_summary_row *rows = NULL;

    TRY(db_sandbox_summarize(request->org_id.text, SCOPE_KEY, scope_digest(request).text,
                             MAX_LISTED + 1, &rows, err));
    for (size_t row = 0; row < db_row_count(rows); row++)
        excerpt_add_text(&lines, row < MAX_LISTED ? rows[row].line : "[… the rest is cut …]");
    return rows ? tool_add_excerpt(call, &lines) : tool_add_text(call, "You have no sandboxes.");
}

/* Takes ownership of `arguments`. */
static int run_operation(struct tool_call *call, enum operation_kind kind, json_t *arguments,
                         json_t **result, struct error *err)
{
    json_auto_t *owned = arguments;

    return operation_run(call->arguments.request, call->sandbox_id, kind, owned, result, err);
}

static int take_checkpoint(struct tool_call *call, bool is_rolling, struct id *id,
                           struct error *err)
{
    json_auto_t *result = NULL;

    TRY(run_operation(call, OP_CHECKPOINT, json_pack("{s:b}", "rolling", is_rolling), &result,
                      err));
    *id = id_copy(json_get_text(result, "snapshot_id"));
    return 0;
}

int mcp_checkpoint(struct tool_call *call, struct error *err)
{
    struct id id;

    TRY(take_checkpoint(call, false, &id, err));
    return tool_add_text(call, "%s", id.text);
}

static int list_changes(struct tool_call *call, const char *from, const char *to, struct error *err)
{
    struct place place = {tool_text(call, "path") ?: "~"};
    AUTO_EXCERPT struct excerpt lines = {0};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    int count = 0;
    bool ended;

    TRY(store_connection_open(&connection, call->arguments.request, from, to, err));
    TRY(agent_connection_send(&connection, MESSAGE(file_diff, &place, .limit = MAX_LISTED + 1),
                              err));
    for (;; count++) {
        TRY(agent_connection_next(&connection, TYPE(file_change), &ended, err));
        if (ended || count == MAX_LISTED)
            break;

        const struct file_change *change = connection.frame;

        for (const char *const *part = TEXTS(change->change, " ", change->path, "\n"); *part;
             part++)
            excerpt_add_text(&lines, *part);
    }
    if (!ended)
        excerpt_add_text(&lines, "[… the rest is cut; give a narrower path …]");
    return count ? tool_add_excerpt(call, &lines) : tool_add_text(call, "Nothing has changed.");
}

/* Only snapshots can be compared, so this takes a temporary checkpoint of the current state. */
int mcp_diff(struct tool_call *call, struct error *err)
{
    struct request *request = call->arguments.request;
    const char *from = tool_text(call, "checkpoint");
    AUTO_ROWS struct id_value_row *known = NULL;
    struct error delete_error;
    struct id current;

    TRY(db_snapshot_list_related(call->sandbox_id.text, &known, err));

    AUTO_LIST struct list ids = {0};
    for (size_t i = 0; i < db_row_count(known); i++)
        list_add(&ids, known[i].id);
    if (!text_is_one_of(from, list_array(&ids)))
        return refuse(request, err, NOT_FOUND, "%s has no checkpoint %s", call->sandbox_id.text,
                      from);

    AUTO_SHIELD bool shield = fiber_shield();
    TRY(take_checkpoint(call, true, &current, err));

    int result = list_changes(call, from, current.text, err);
    if (!text_is_one_of(current.text, list_array(&ids)) &&
        snapshot_remove(request, current.text, &delete_error) < 0)
        log_warning("cannot delete the temporary checkpoint %s: %s", current.text,
                    delete_error.message);
    return result;
}

int mcp_rollback(struct tool_call *call, struct error *err)
{
    TRY(run_operation(call, OP_ROLLBACK,
                      json_pack("{s:s}", "snapshot_name", tool_text(call, "checkpoint")), NULL,
                      err));
    return tool_add_text(call, "Rolled back.");
}

int mcp_fork(struct tool_call *call, struct error *err)
{
    json_auto_t *result = NULL;
    json_t *id;
    size_t index;

    TRY(run_operation(call, OP_FORK,
                      json_pack("{s:I,s:s*}", "count", (json_int_t)tool_integer(call, "count", 1),
                                "snapshot_name", tool_text(call, "checkpoint")),
                      &result, err));
    json_array_foreach (json_object_get(result, "sandbox_ids"), index, id)
        tool_add_text(call, "%s", json_string_value(id));
    return 0;
}

int mcp_delete(struct tool_call *call, struct error *err)
{
    TRY(run_operation(call, OP_DELETE, NULL, NULL, err));
    return tool_add_text(call, "Deleted.");
}
