#include "services/api/guest/files.h"

#include <limits.h>
#include <string.h>

#include "services/api/guest/guest_path.h"
#include "services/api/guest/transfer.h"
#include "services/api/http/idempotency.h"

#define MAX_ENTRIES 10000
#define PAGE_ENTRIES 500
#define MAX_LISTING_SIZE MIB(4)
#define MAX_DEPTH 64

/* Sends a message whose reply is only `done`. */
static int call_agent(struct request *request, struct message message, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(files_connect(&connection, request, err));
    return agent_connection_call(&connection, message, TYPE(done), err);
}

int files_stat(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    struct place place = {0};

    TRY(guest_path_read(&body, "path", &place, err));
    TRY(files_connect(&connection, request, err));
    TRY(agent_connection_call(&connection, MESSAGE(file_stat, &place), TYPE(file_entry), err));
    return reply_json(request, 200, json_pack("{s:o}", "entry", file_entry_view(connection.frame)));
}

int files_list(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    json_auto_t *entries = json_array();
    struct place place = {0};
    const char *after = NULL;
    int64_t depth = 1, size = 0;
    bool contents = false, ended;

    TRY(guest_path_read(&body, "path", &place, err));
    TRY(input_integer(&body, "depth", FIELD_OPTIONAL, 1, MAX_DEPTH, &depth, err));
    if (request_parameter(request, "sandbox_id") && depth <= 1)
        TRY(input_raw_text(&body, "after", FIELD_OPTIONAL, NAME_MAX, &after, err));
    TRY(input_boolean(&body, "contents", &contents, err));
    if (contents && !after)
        return input_refuse(&body, "contents", err, "needs after, a sandbox and a depth of 1");
    TRY(files_connect(&connection, request, err));
    TRY(agent_connection_send(&connection,
                              MESSAGE(file_list, &place, depth, after ? PAGE_ENTRIES : MAX_ENTRIES,
                                      after, .contents = contents),
                              err));
    for (;;) {
        TRY(agent_connection_next(&connection, TYPE(file_entry), &ended, err));
        if (ended)
            return reply_json(request, 200, json_pack("{s:O}", "entries", entries));

        const struct file_entry *entry = connection.frame;
        const struct chunk *content = contents ? entry->content : NULL;

        size += (int64_t)(strlen(entry->path) + strlen(entry->target ?: "") +
                          (content ? content->data.length : 0));
        if (json_array_size(entries) == MAX_ENTRIES || size > MAX_LISTING_SIZE)
            return refuse_field(request, err, "path",
                                "the listing is too large; list less at a time");

        json_t *view = file_entry_view(entry);
        if (content)
            json_object_set_new(view, "data_base64", json_base64(content->data));
        TRY(request_append_item(request, entries, view, err));
    }
}

int files_mkdir(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct place place = {0};
    bool parents = true;

    TRY(guest_path_read(&body, "path", &place, err));
    TRY(input_boolean(&body, "parents", &parents, err));
    TRY(call_agent(request, MESSAGE(file_mkdir, &place, parents), err));
    return reply_ok(request);
}

int files_remove(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    struct place place = {0};
    bool recursive = false, replayed;

    TRY(idempotency_replay_or_begin(request, &idempotency, &replayed, err));
    if (replayed)
        return 0;
    TRY(guest_path_read(&body, "path", &place, err));
    TRY(input_boolean(&body, "recursive", &recursive, err));
    TRY(call_agent(request, MESSAGE(file_remove, &place, recursive), err));
    return idempotency_reply(request, json_pack("{s:b}", "ok", true), err);
}

int files_rename(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    bool replayed;
    struct place old = {0}, new = {0};

    TRY(idempotency_replay_or_begin(request, &idempotency, &replayed, err));
    if (replayed)
        return 0;
    TRY(guest_path_read(&body, "old_path", &old, err));
    TRY(guest_path_read(&body, "new_path", &new, err));
    TRY(call_agent(request, MESSAGE(file_rename, &old, new.path), err));
    return idempotency_reply(request, json_pack("{s:b}", "ok", true), err);
}
