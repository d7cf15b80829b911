#include "services/api/sessions/sessions.h"

#include "db/sessions.h"
#include "lib/log.h"
#include "services/api/guest/agent_connection.h"
#include "services/api/guest/command_request.h"
#include "services/api/guest/guest_path.h"
#include "services/api/guest/processes.h"
#include "services/api/http/idempotency.h"
#include "services/api/http/paging.h"
#include "services/api/limits/quota.h"
#include "services/api/ports/proxy.h"
#include "services/api/sandboxes/sandboxes.h"
#include "services/api/sessions/attach.h"

#define MAX_WORD_LENGTH 32

struct session_type {
    enum session_kind kind;
    const char *id_prefix;
    enum sandbox_use use;
    /* Reads the fields that are specific to this kind of session from the request's body. */
    int (*read)(struct request *request, const struct target *target, struct session *session,
                struct error *err);
};

static int read_process(struct request *request, const struct target *target,
                        struct session *session, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_COMMAND_REQUEST struct command_request command = {0};
    struct process_start *start = &command.start;

    TRY(command_request_read(request, target, &command, err));
    TRY(input_boolean(&body, "keep_stdin_open", &start->keep_input_open, err));
    TRY(input_boolean(&body, "stdin", &session->takes_input, err));
    /* A terminal's process id has the same UUID as its session id. */
    struct id process_id = id_with_prefix("proc_", session->id.text);
    start->process_id = process_id.text;
    session->request = record_copy(MESSAGE_OF(process_start, start));
    return 0;
}

static int read_terminal(struct request *request, const struct target *target,
                         struct session *session, struct error *err)
{
    struct input body = input_of_body(request), size;
    int64_t columns = 80, rows = 24;

    TRY(input_object(&body, "size", &size, err));
    TRY(input_integer(&size, "cols", FIELD_OPTIONAL, 1, UINT16_MAX, &columns, err));
    TRY(input_integer(&size, "rows", FIELD_OPTIONAL, 1, UINT16_MAX, &rows, err));
    json_object_set_new(request->body, "pty",
                        json_pack("{s:i,s:i}", "cols", (int)columns, "rows", (int)rows));
    if (!input_get(&body, "command") && !input_get(&body, "command_base64"))
        json_object_set_new(request->body, "command", json_pack("[s]", "/bin/sh"));
    return read_process(request, target, session, err);
}

static int read_port(struct request *request, const struct target *target UNUSED,
                     struct session *session, struct error *err)
{
    struct input body = input_of_body(request);
    const char *protocol = "http";

    TRY(port_read(&body, &session->port, err));
    TRY(input_choice(&body, "protocol", FIELD_OPTIONAL, port_protocol_enum.names, &protocol, err));
    session->protocol = enum_parse(&port_protocol_enum, protocol);
    return 0;
}

static int read_watch(struct request *request, const struct target *target UNUSED,
                      struct session *session, struct error *err)
{
    struct input body = input_of_body(request);
    struct place place = {0};
    bool recursive = false;

    TRY(guest_path_read(&body, "path", &place, err));
    TRY(input_boolean(&body, "recursive", &recursive, err));
    session->request = record_copy(MESSAGE(file_watch, &place, recursive));
    return 0;
}

static const struct session_type process_type = {SESSION_PROCESS, "proc_", USE_COMMAND,
                                                 read_process};
static const struct session_type terminal_type = {SESSION_TERMINAL, "term_", USE_COMMAND,
                                                  read_terminal};
static const struct session_type port_type = {SESSION_PORT, "port_", USE_ACCESS, read_port};
static const struct session_type watch_type = {SESSION_FILE_WATCH, "watch_", USE_ACCESS,
                                               read_watch};

static int create(struct request *request, const struct session_type *type, struct session *session,
                  json_t **view, struct error *err)
{
    AUTO_TARGET struct target target = {type->use};
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(idempotency_begin(request, &idempotency, err));
    *session = (struct session){id_with_prefix(type->id_prefix, idempotency.uuid.text),
                                target.sandbox_id, type->kind};
    TRY(type->read(request, &target, session, err));
    TRY(quota_check(request, QUOTA_SESSIONS, target.sandbox_id.text, session->id.text, err));
    return session_issue(request, session, view, err);
}

static int create_and_reply(struct request *request, const struct session_type *type,
                            struct error *err)
{
    AUTO_SESSION struct session session = {0};
    json_t *view;

    TRY(create(request, type, &session, &view, err));
    return reply_json(request, 201, view);
}

int process_session_create(struct request *request, struct error *err)
{
    return create_and_reply(request, &process_type, err);
}

int terminal_session_create(struct request *request, struct error *err)
{
    return create_and_reply(request, &terminal_type, err);
}

static int note_type(const struct process_info *info, void *type, struct error *err UNUSED)
{
    *(const struct session_type **)type = info->has_terminal ? &terminal_type : &process_type;
    return 0;
}

int process_session_reopen(struct request *request, struct error *err)
{
    const char *process_id = request_parameter(request, "process_id");
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    const struct session_type *type = NULL;
    json_t *view;

    TRY(agent_connection_open_path(&connection, request, err));
    TRY(processes_for_each(&connection, process_id, note_type, &type, err));
    if (!type)
        return refuse(request, err, NOT_FOUND, "the sandbox has no process %s", process_id);

    struct session session = {id_with_prefix(type->id_prefix, process_id),
                              id_copy(request_parameter(request, "sandbox_id")), type->kind,
                              .is_reopened = true};
    TRY(quota_check(request, QUOTA_SESSIONS, session.sandbox_id.text, session.id.text, err));
    TRY(session_issue(request, &session, &view, err));
    return reply_json(request, 201, view);
}

int port_session_create(struct request *request, struct error *err)
{
    return create_and_reply(request, &port_type, err);
}

int watch_session_create(struct request *request, struct error *err)
{
    return create_and_reply(request, &watch_type, err);
}

int command_create(struct request *request, struct error *err)
{
    AUTO_SESSION struct session session = {0};
    json_auto_t *view = NULL;

    TRY(create(request, &process_type, &session, &view, err));

    json_auto_t *command =
        json_pack("{s:s,s:s}", "session_id", session.id.text, "process_id", session.id.text);
    for (const char *const *name =
             TEXTS("sandbox_id", "state", "attach", "created_at", "updated_at", "expires_at");
         *name; name++)
        json_object_set(command, *name, json_object_get(view, *name));
    if (!request_accepts_events(request))
        return reply_json(request, 201, TAKE(command));
    if (!text_equal(json_get_text(command, "state"), "pending"))
        record_free(TAKE(session.request));

    AUTO_CHANNEL struct channel channel = {request, .command = command};
    return channel_finish(&channel, attach_session(&channel, &session, err), err);
}

int sessions_list(struct request *request, struct error *err)
{
    const char *sandbox_id = request_parameter(request, "sandbox_id"), *kind = NULL;
    struct input query = input_of_query(request);
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(sandbox_check_owner(request, err));
    TRY(page_read(request, &page, err));
    TRY(input_text(&query, "kind", FIELD_OPTIONAL, MAX_WORD_LENGTH, &kind, err));
    if (kind && !text_is_name(kind))
        return input_refuse(&query, "kind", err, "must be process, terminal, port or file_watch");
    TRY(db_session_list(sandbox_id, kind, page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

/* Runs `query`, which reads or changes the session in the request's path and gives its view. */
static int query_session(struct request *request,
                         int (*query)(const char *sandbox_id, const char *id, json_t **view,
                                      struct error *err),
                         json_t **view, struct error *err)
{
    const char *id = request_parameter(request, "session_id");

    TRY(sandbox_check_owner(request, err));
    TRY(query(request_parameter(request, "sandbox_id"), id, view, err));
    return *view ? 0 : refuse(request, err, NOT_FOUND, "the sandbox has no session %s", id);
}

int session_get(struct request *request, struct error *err)
{
    json_t *view = NULL;

    TRY(query_session(request, db_session_view, &view, err));
    return reply_json(request, 200, view);
}

static int kill_process(struct request *request, const char *session_id, struct error *err)
{
    struct id process_id = id_with_prefix("proc_", session_id);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(agent_connection_open_path(&connection, request, err));
    return agent_connection_call(
        &connection, MESSAGE(process_signal, process_id.text, .kill_tree = true), TYPE(done), err);
}

int session_revoke(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "session_id");
    json_auto_t *view = NULL;

    TRY(query_session(request, db_session_revoke, &view, err));
    ingress_publish_closed(id, request_parameter(request, "sandbox_id"), request->org_id.text);

    /* Kill a terminal's shell, which nobody can reach any more. Other processes keep running. */
    if (text_equal(json_get_text(view, "kind"), "terminal") && kill_process(request, id, err) < 0 &&
        request->refusal != NOT_FOUND)
        log_warning("cannot kill the shell of %s: %s", id, err->message);
    return reply_json(request, 200, TAKE(view));
}
