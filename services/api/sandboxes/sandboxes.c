#include "services/api/sandboxes/sandboxes.h"

#include <string.h>

#include "db/sandbox_views.h"
#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "services/api/http/paging.h"

/* SPACE's API has this state, so a filter may name it. No sandbox is ever in it here. */
#define UNUSED_STATE "migrating"

static int refuse_states(struct request *request, struct error *err)
{
    AUTO_BUFFER struct buffer names = {0};

    for (enum sandbox_state state = STATE_CREATING; state < STATE_DELETED; state++)
        buffer_printf(&names, "%s,", sandbox_state_name(state));
    return refuse_field(request, err, "state", "must be one or more of %s" UNUSED_STATE,
                        names.data);
}

/* `filter` is NULL, or names of states with commas between them. */
static int check_states(struct request *request, const char *filter, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(filter);

    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        enum sandbox_state state = sandbox_state_parse(name);

        if (state == STATE_DELETED || (state == STATE_NONE && !text_equal(name, UNUSED_STATE)))
            return refuse_states(request, err);
    }
    return 0;
}

/* Returns the query parameters metadata.KEY as a new object of strings. */
static json_t *wanted_metadata(const struct request *request)
{
    json_t *filter = json_object();
    const char *name;
    json_t *value;

    json_object_foreach (request->http->query, name, value) {
        const char *raw_key = text_after(name, "metadata.");

        if (!raw_key)
            continue;

        AUTO_FREE char *key = text_to_valid_utf8(raw_key);
        json_object_set_new(filter, key, json_text(json_string_value(value)));
    }
    return filter;
}

int sandboxes_list(struct request *request, struct error *err)
{
    const char *states = json_get_text(request->http->query, "state");
    json_auto_t *metadata = wanted_metadata(request);
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(check_states(request, states, err));
    TRY(db_sandbox_list(request->org_id.text, states, metadata, page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int sandbox_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    json_t *view = NULL;

    TRY(db_sandbox_view(request->org_id.text, id, &view, err));
    if (!view)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
    return reply_json(request, 200, view);
}

int sandbox_check_owner(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    bool exists;

    TRY(db_sandbox_exists(request->org_id.text, id, &exists, err));
    return exists ? 0 : refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
}
