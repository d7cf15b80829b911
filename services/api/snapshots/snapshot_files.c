#include "services/api/snapshots/snapshot_files.h"

#include <string.h>

#include "services/api/guest/guest_path.h"
#include "services/api/http/idempotency.h"
#include "services/api/http/paging.h"
#include "services/api/snapshots/store_connection.h"

#define MAX_ID_LENGTH 79
#define READER_TIMEOUT MINUTES(5)

int snapshot_diff(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_PAGE struct page page = {0};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    struct place place = {"/"};
    const char *to = NULL;
    bool ended;

    TRY(input_text(&query, "to", FIELD_REQUIRED, MAX_ID_LENGTH, &to, err));
    if (input_get(&query, "path"))
        TRY(guest_path_read(&query, "path", &place, err));
    TRY(page_read(request, &page, err));
    TRY(store_connection_open(&connection, request, request_parameter(request, "snapshot_id"), to,
                              err));
    TRY(agent_connection_send(&connection, MESSAGE(file_diff, &place, page.after, page.limit + 1),
                              err));
    while (!page.more) {
        TRY(agent_connection_next(&connection, TYPE(file_change), &ended, err));
        if (ended)
            break;

        const struct file_change *change = connection.frame;
        if (strlen(change->path) > MAX_PATH_LENGTH)
            return agent_connection_reject_frame(&connection, err);
        TRY(page_append(&page, change->path, file_change_view(change), err));
    }
    return page_reply(&page);
}

/* Forwards the frame that was last received and all that follow it, up to `done`. */
static int relay_files(struct agent_connection *from, struct agent_connection *to,
                       struct error *err)
{
    while (!RECORD_AS(done, from->frame)) {
        const struct record_type *type = record_type_of(from->frame);

        if (type != TYPE(file_entry) && type != TYPE(chunk) && type != TYPE(file_hole))
            return agent_connection_reject_frame(from, err);
        TRY(agent_connection_send(to, (struct message){type, from->frame}, err));
        TRY(agent_connection_receive(from, deadline_in(READER_TIMEOUT), err));
    }
    return agent_connection_call(to, MESSAGE(done), TYPE(done), err);
}

int snapshot_restore_files(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    AUTO_AGENT_CONNECTION struct agent_connection snapshot = {0};
    AUTO_AGENT_CONNECTION struct agent_connection sandbox = {0};
    struct place source = {0};
    const char *snapshot_id = NULL;
    bool replayed;

    TRY(idempotency_replay_or_begin(request, &idempotency, &replayed, err));
    if (replayed)
        return 0;
    TRY(input_text(&body, "snapshot_id", FIELD_REQUIRED, MAX_ID_LENGTH, &snapshot_id, err));
    TRY(guest_path_read(&body, "path", &source, err));

    struct place destination = source;
    if (input_get(&body, "destination") || input_get(&body, "destination_base64"))
        TRY(guest_path_read(&body, "destination", &destination, err));
    TRY(agent_connection_open_path(&sandbox, request, err));
    TRY(store_connection_open(&snapshot, request, snapshot_id, NULL, err));
    TRY(agent_connection_call(&snapshot, MESSAGE(file_export, &source), TYPE(file_entry), err));
    TRY(agent_connection_call(&sandbox, MESSAGE(file_import, &destination), TYPE(done), err));
    TRY(relay_files(&snapshot, &sandbox, err));

    const struct done *done = sandbox.frame;
    return idempotency_reply(request, json_pack("{s:I}", "files_restored", (json_int_t)done->count),
                             err);
}
