#include "services/api/e2b/watch.h"

#include "services/api/e2b/filesystem.h"

#define MAX_ID_LENGTH 64
/* Several times the size of the backlog that an agent keeps. */
#define MAX_COLLECTION_SIZE MIB(16)

static const struct {
    const char *kind, *type;
} event_types[] = {
    {"created", "EVENT_TYPE_CREATE"}, {"modified", "EVENT_TYPE_WRITE"},
    {"removed", "EVENT_TYPE_REMOVE"}, {"renamed", "EVENT_TYPE_RENAME"},
    {"chmod", "EVENT_TYPE_CHMOD"},
};

/* E2B has no event type for lost changes, so those fail the call. */
static int read_event(struct envd *envd, json_t **event, struct error *err)
{
    const struct file_changed *change = RECORD_AS(file_changed, envd->connection.frame);

    if (!change)
        return agent_connection_reject_frame(&envd->connection, err);
    for (size_t i = 0; i < COUNT(event_types); i++) {
        if (!text_equal(event_types[i].kind, change->kind))
            continue;
        *event = json_pack("{s:o,s:s,s:o*}", "name", json_text(change->name ?: ""), "type",
                           event_types[i].type, "entry",
                           change->entry ? envd_entry_view(change->entry) : NULL);
        return 0;
    }
    return refuse(envd->request, err, FAILED_PRECONDITION,
                  "changes came faster than they were read, and some were lost");
}

static int start_watch(struct envd *envd, const char *watch_id, struct error *err)
{
    struct input body = input_of_body(envd->request);
    struct place place;
    struct file_watch watch = {&place, .watch_id = watch_id};

    TRY(envd_read_path(envd, "path", &place, err));
    TRY(input_boolean(&body, "recursive", &watch.recursive, err));
    TRY(input_boolean(&body, "includeEntry", &watch.with_entries, err));
    TRY(agent_connection_open(&envd->connection, envd->request, &envd->target, err));
    return agent_connection_call(&envd->connection, MESSAGE_OF(file_watch, &watch), TYPE(done),
                                 err);
}

static int send_changes(struct envd *envd, struct error *err)
{
    TRY(start_watch(envd, NULL, err));
    envd->connection.idle = false;
    TRY(envd_send(envd, json_pack("{s:{}}", "start"), err));
    for (;;) {
        int result = agent_connection_receive(&envd->connection, envd_next_deadline(envd), err);
        json_t *event = NULL;

        if (result == -ETIMEDOUT) {
            TRY(envd_keep_alive(envd, json_pack("{s:{}}", "keepalive"), err));
            continue;
        }
        TRY(result);
        TRY(read_event(envd, &event, err));
        TRY(envd_send(envd, json_pack("{s:o}", "filesystem", event), err));
    }
}

int envd_watch(struct request *request, struct error *err)
{
    return envd_stream(request, USE_ACCESS, send_changes, err);
}

int envd_watcher_create(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct id id = id_new("watch_");

    TRY(envd_begin(&envd, request, err));
    TRY(start_watch(&envd, id.text, err));
    return reply_json(request, 200, json_pack("{s:s}", "watcherId", id.text));
}

static int collect(struct request *request, bool end, struct error *err)
{
    struct input body = input_of_body(request);
    struct watch_collect query = {.end = end};
    json_auto_t *events = json_array();
    AUTO_ENVD struct envd envd = {0};
    size_t size = 0;
    bool ended;

    TRY(input_text(&body, "watcherId", FIELD_REQUIRED, MAX_ID_LENGTH, &query.watch_id, err));
    if (!text_is_name(query.watch_id))
        return refuse(request, err, NOT_FOUND, "the sandbox has no such watch");
    TRY(envd_open(&envd, request, err));
    TRY(agent_connection_send(&envd.connection, MESSAGE_OF(watch_collect, &query), err));
    for (;;) {
        json_t *event = NULL;

        TRY(agent_connection_next(&envd.connection, TYPE(file_changed), &ended, err));
        if (ended)
            break;
        TRY(read_event(&envd, &event, err));
        size += json_dumpb(event, NULL, 0, JSON_COMPACT);
        TRY(request_append_item(request, events, event, err));
        if (size > MAX_COLLECTION_SIZE)
            return agent_connection_reject_frame(&envd.connection, err);
    }
    return reply_json(request, 200, json_pack("{s:O*}", "events", end ? NULL : events));
}

int envd_watcher_collect(struct request *request, struct error *err)
{
    return collect(request, false, err);
}

int envd_watcher_remove(struct request *request, struct error *err)
{
    return collect(request, true, err);
}
