#include "services/api/guest/processes.h"

#include <string.h>
#include <sys/param.h>

#include "lib/clock.h"
#include "services/api/guest/process_output.h"
#include "services/api/http/input.h"
#include "services/api/http/paging.h"

/* More than a guest can have, so an agent that lists this many is violating the protocol. */
#define MAX_PROCESSES 100000

static json_t *process_view(const struct process_info *info)
{
    const struct process_exited *end = info->end;
    json_t *command = json_array();

    for (const char *const *argument = info->argv; *argument; argument++)
        json_array_append_new(command, json_text(*argument));

    json_t *view = json_pack("{s:s,s:I,s:o,s:o,s:o,s:o}", "process_id", info->process_id, "pid",
                             (json_int_t)info->pid, "command", command, "cwd", json_text(info->cwd),
                             "user", json_text(info->user), "tag", json_text(info->tag));
    if (!end)
        return view;
    json_object_update_new(view, json_pack("{s:s,s:I,s:s,s:o,s:s}", "state", "exited", "exit_code",
                                           (json_int_t)end->exit_code, "exit_status",
                                           exit_status_of(end), "signal",
                                           end->signal ? json_integer(end->signal) : json_null(),
                                           "ended_at", timestamp_of(end->ended_us).text));
    exit_reason_add(view, end);
    return view;
}

int processes_for_each(struct agent_connection *connection, const char *id,
                       process_callback *callback, void *context, struct error *err)
{
    TRY(agent_connection_send(connection, MESSAGE(process_query, id), err));
    for (int count = 0;; count++) {
        bool ended;

        TRY(agent_connection_next(connection, TYPE(process_info), &ended, err));
        if (ended)
            return 0;
        if (count == MAX_PROCESSES)
            return agent_connection_reject_frame(connection, err);
        TRY(callback(connection->frame, context, err));
    }
}

static int add_to_page(const struct process_info *info, void *context, struct error *err)
{
    struct page *page = context;

    if (page->more || strcmp(info->process_id, page->after ?: "") <= 0)
        return 0;
    return page_append(page, info->process_id, process_view(info), err);
}

static int query(struct request *request, const char *id, struct page *page, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(agent_connection_open_path(&connection, request, err));
    return processes_for_each(&connection, id, add_to_page, page, err);
}

int processes_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};

    TRY(page_read(request, &page, err));
    TRY(query(request, NULL, &page, err));
    return page_reply(&page);
}

int process_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "process_id");
    AUTO_PAGE struct page page = {request, .limit = 1, .items = json_array()};

    TRY(query(request, id, &page, err));
    if (json_array_size(page.items) == 0)
        return refuse(request, err, NOT_FOUND, "the sandbox has no process %s", id);
    return reply_json(request, 200, json_incref(json_array_get(page.items, 0)));
}

static int send_signal(struct request *request, struct process_signal signal, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    signal.process_id = request_parameter(request, "process_id");
    TRY(agent_connection_open_path(&connection, request, err));
    TRY(agent_connection_call(&connection, MESSAGE_OF(process_signal, &signal), TYPE(done), err));
    return reply_ok(request);
}

int process_send_signal(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct process_signal signal = {0};

    TRY(input_integer(&body, "signal", FIELD_REQUIRED, 1, MAX_SIGNAL_NUMBER, &signal.signal, err));
    return send_signal(request, signal, err);
}

int process_kill(struct request *request, struct error *err)
{
    return send_signal(request, (struct process_signal){.kill_tree = true}, err);
}

int process_send_input(struct agent_connection *connection, const char *id, struct buffer *data,
                       bool close, struct error *err)
{
    do {
        size_t length = MIN(data->length, CHUNK_SIZE);

        TRY(agent_connection_send(
            connection,
            MESSAGE(process_input, id, {data->data, length}, close && length == data->length),
            err));
        TRY(agent_connection_wait_done(connection, err));
        buffer_consume(data, length);
    } while (data->length > 0);
    return 0;
}

int process_write_stdin(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "process_id");
    struct input query = input_of_query(request);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_BUFFER struct buffer data = {0};
    bool close = false;

    TRY(input_boolean(&query, "close", &close, err));
    TRY(agent_connection_open_path(&connection, request, err));
    for (bool ended = false, is_first = true; !ended; is_first = false) {
        TRY(http_read_body(request->http, &data, &ended, err));
        /* The process may have exited on the last of its input, which was delivered all the same.
         */
        if (ended && !is_first && !close && data.length == 0)
            break;
        TRY(process_send_input(&connection, id, &data, close && ended, err));
    }
    return reply_ok(request);
}
