#include "services/api/e2b/process.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "schemas/guest.h"
#include "services/api/e2b/envd.h"
#include "services/api/guest/command_request.h"
#include "services/api/guest/process_output.h"
#include "services/api/guest/processes.h"

#define MAX_WORD_LENGTH 256
#define MAX_LISTING_SIZE MIB(32)
/* The SDKs run every command with bash. An image without bash gets the fallback. */
#define SDK_SHELL "/bin/bash"
#define FALLBACK_SHELL "/bin/sh"

/* Takes ownership of `event`. */
static json_t *event_of(const char *kind, json_t *event)
{
    return json_pack("{s:{s:o}}", "event", kind, event);
}

static json_t *end_view(const struct process_exited *end)
{
    AUTO_FREE char *status = end->signal ? xasprintf("signal: %s", strsignal((int)end->signal))
                                         : xasprintf("exit status %ld", end->exit_code);
    const char *error = end->out_of_memory ? "out of memory" : end->exit_code ? status : NULL;

    return json_pack("{s:i,s:b,s:s,s:s*}", "exitCode", end->signal ? -1 : (int)end->exit_code,
                     "exited", !end->signal, "status", status, "error", error);
}

static int send_events(struct envd *envd, struct process_reader *reader, bool has_terminal,
                       struct error *err)
{
    TRY(envd_send(envd, event_of("start", json_pack("{s:I}", "pid", (json_int_t)reader->pid)),
                  err));
    for (;;) {
        int result = process_reader_next(reader, envd_next_deadline(envd), err);
        const struct process_output *output = RECORD_AS(process_output, reader->connection.frame);
        const struct process_exited *end = RECORD_AS(process_exited, reader->connection.frame);

        if (result == -ETIMEDOUT)
            TRY(envd_keep_alive(envd, event_of("keepalive", json_object()), err));
        else if (result < 0)
            return result;
        else if (reader->rewound)
            return target_refuse_rewound(envd->request, &envd->target, SERVICE_UNAVAILABLE, err);
        else if (end)
            return end->timed_out ? envd_time_out(envd, err)
                                  : envd_send(envd, event_of("end", end_view(end)), err);
        else if (output) {
            const char *stream = has_terminal                      ? "pty"
                                 : output->stream == OUTPUT_STDERR ? "stderr"
                                                                   : "stdout";

            TRY(envd_send(envd,
                          event_of("data", json_pack("{s:o}", stream, json_base64(output->data))),
                          err));
        }
    }
}

static int read_size(const struct input *body, enum presence presence, int64_t *columns,
                     int64_t *rows, struct error *err)
{
    struct input pty, size;

    TRY(input_object(body, "pty", &pty, err));
    TRY(input_object(&pty, "size", &size, err));
    TRY(input_integer(&size, "cols", pty.object ? FIELD_REQUIRED : presence, 1, UINT16_MAX, columns,
                      err));
    return input_integer(&size, "rows", pty.object ? FIELD_REQUIRED : presence, 1, UINT16_MAX, rows,
                         err);
}

static int read_start(struct envd *envd, struct command_request *command, struct error *err)
{
    struct input body = input_of_body(envd->request), process;
    struct process_start *start = &command->start;
    const char *program = NULL;

    TRY(input_object(&body, "process", &process, err));
    TRY(input_text(&process, "cmd", FIELD_REQUIRED, MAX_PATH_LENGTH, &program, err));
    list_add(&command->argv, program);
    TRY(command_request_read_arguments(command, &process, "args", err));
    command_request_inherit_env(command, &envd->target);
    TRY(input_environment(&process, "envs", &command->env, err));
    *start = (struct process_start){.argv = list_array(&command->argv),
                                    .env = list_array(&command->env),
                                    .user = envd->user,
                                    .timeout_ms = envd->timeout_ms,
                                    .keep_input_open = true};
    TRY(input_text(&process, "cwd", FIELD_OPTIONAL, MAX_PATH_LENGTH, &start->cwd, err));
    TRY(input_text(&body, "tag", FIELD_OPTIONAL, MAX_WORD_LENGTH, &start->tag, err));
    TRY(input_boolean(&body, "stdin", &start->keep_input_open, err));
    TRY(read_size(&body, FIELD_OPTIONAL, &start->columns, &start->rows, err));
    start->wait_for_output = !start->columns;
    return 0;
}

static int start(struct envd *envd, struct error *err)
{
    struct request *request = envd->request;
    AUTO_COMMAND_REQUEST struct command_request command = {0};
    struct id id = id_new("proc_");
    AUTO_PROCESS_READER struct process_reader reader = {.request = request,
                                                        .target = &envd->target,
                                                        .process_id = id.text,
                                                        .start = &command.start};

    TRY(read_start(envd, &command, err));
    command.start.process_id = id.text;

    int result = process_reader_attach(&reader, err);
    if (result < 0 && request->refusal == NOT_FOUND &&
        text_equal(command.argv.items[0], SDK_SHELL)) {
        command.argv.items[0] = FALLBACK_SHELL;
        result = process_reader_attach(&reader, err);
    }
    /* Clients match this text. The agent gives the cause only in its message. */
    if (result < 0 && command.start.cwd && text_equal(request_detail(request, "field"), "cwd") &&
        strstr(err->message, strerror(ENOENT)))
        return refuse(request, err, INVALID_REQUEST, "cwd '%s' does not exist", command.start.cwd);
    TRY(result);
    return send_events(envd, &reader, command.start.columns, err);
}

int envd_process_start(struct request *request, struct error *err)
{
    return envd_stream(request, USE_COMMAND, start, err);
}

struct listing {
    struct request *request;
    json_t *views;
    size_t size; /* in memory */
};

static int add_to_listing(const struct process_info *info, void *context, struct error *err)
{
    struct listing *listing = context;
    json_t *arguments = json_array();

    for (size_t i = 1; i < array_length(info->argv); i++)
        json_array_append_new(arguments, json_text(info->argv[i]));

    json_t *view = json_pack("{s:I,s:o*,s:{s:o,s:o,s:{},s:o}}", "pid", (json_int_t)info->pid, "tag",
                             info->tag ? json_text(info->tag) : NULL, "config", "cmd",
                             json_text(info->argv[0] ?: ""), "args", arguments, "envs", "cwd",
                             json_text(info->cwd));
    listing->size += json_footprint(view);
    TRY(request_append_item(listing->request, listing->views, view, err));
    if (listing->size > MAX_LISTING_SIZE)
        return refuse(listing->request, err, FAILED_PRECONDITION,
                      "the list of processes is too large");
    return 0;
}

int envd_process_list(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    json_auto_t *views = json_array();

    TRY(envd_open(&envd, request, err));
    TRY(processes_for_each(&envd.connection, NULL, add_to_listing,
                           &(struct listing){request, views}, err));
    return reply_json(request, 200, json_pack("{s:O}", "processes", views));
}

/* A running process, by its pid or tag. */
struct selection {
    int64_t pid;
    const char *tag;
    struct id id;
    bool has_terminal;
};

static int record_if_selected(const struct process_info *info, void *argument,
                              struct error *err UNUSED)
{
    struct selection *selection = argument;

    if (selection->tag ? !text_equal(selection->tag, info->tag) : selection->pid != info->pid)
        return 0;
    selection->id = id_copy(info->process_id);
    selection->has_terminal = info->has_terminal;
    return 0;
}

/*
 * Finds the process that the field `process` selects. Unless `needs_details` is set, a pid is used
 * as the id, which saves a query: the agent resolves it with the next message.
 */
static int select_process(struct envd *envd, const struct input *parent, bool needs_details,
                          struct selection *selection, struct error *err)
{
    struct input process;

    *selection = (struct selection){0};
    TRY(input_object(parent, "process", &process, err));
    TRY(input_text(&process, "tag", FIELD_OPTIONAL, MAX_WORD_LENGTH, &selection->tag, err));
    TRY(input_integer(&process, "pid", selection->tag ? FIELD_OPTIONAL : FIELD_REQUIRED, 0,
                      UINT32_MAX, &selection->pid, err));
    TRY(agent_connection_open(&envd->connection, envd->request, &envd->target, err));
    if (selection->tag || needs_details)
        TRY(processes_for_each(&envd->connection, NULL, record_if_selected, selection, err));
    else
        selection->id = id_copy(DECIMAL(selection->pid));
    if (*selection->id.text)
        return 0;
    return refuse(envd->request, err, NOT_FOUND, "the sandbox has no process %s",
                  selection->tag ?: DECIMAL(selection->pid));
}

static int attach(struct envd *envd, struct error *err)
{
    struct input body = input_of_body(envd->request);
    struct selection selection;

    TRY(select_process(envd, &body, true, &selection, err));
    agent_connection_close(&envd->connection);

    AUTO_PROCESS_READER struct process_reader reader = {envd->request, &envd->target,
                                                        selection.id.text, .after = -1};
    TRY(process_reader_attach(&reader, err));
    return send_events(envd, &reader, selection.has_terminal, err);
}

int envd_process_connect(struct request *request, struct error *err)
{
    return envd_stream(request, USE_ACCESS, attach, err);
}

/* Begins a unary call about the process that its body selects. */
static int begin(struct envd *envd, struct request *request, struct selection *selection,
                 struct error *err)
{
    struct input body = input_of_body(request);

    TRY(envd_begin(envd, request, err));
    return select_process(envd, &body, false, selection, err);
}

static int call_and_reply(struct envd *envd, struct message message, struct error *err)
{
    TRY(agent_connection_call(&envd->connection, message, TYPE(done), err));
    return reply_json(envd->request, 200, json_object());
}

static int send_input(struct envd *envd, const struct input *parent, const char *process_id,
                      struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};
    struct input input;

    TRY(input_object(parent, "input", &input, err));
    TRY(input_base64(&input, input_get(&input, "pty") ? "pty" : "stdin", FIELD_OPTIONAL, SIZE_MAX,
                     &data, err));
    if (process_send_input(&envd->connection, process_id, &data, false, err) == 0)
        return 0;
    if (envd->request->refusal == CONFLICT)
        request_set_refusal(envd->request, FAILED_PRECONDITION);
    return failed(err);
}

int envd_process_send_input(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ENVD struct envd envd = {{USE_COMMAND}};
    struct selection selection;

    TRY(begin(&envd, request, &selection, err));
    TRY(send_input(&envd, &body, selection.id.text, err));
    return reply_json(request, 200, json_object());
}

static int receive_input_stream(struct envd *envd, struct error *err)
{
    struct input message = input_of_body(envd->request), part;
    struct selection selection;
    bool ended;

    TRY(input_object(&message, "start", &part, err));
    TRY(select_process(envd, &part, true, &selection, err));
    for (;;) {
        TRY(envd_receive(envd, &ended, err));
        if (ended)
            return envd_send(envd, json_object(), err);
        message = input_of_body(envd->request);
        TRY(input_object(&message, "data", &part, err));
        if (part.object)
            TRY(send_input(envd, &part, selection.id.text, err));
    }
}

int envd_process_stream_input(struct request *request, struct error *err)
{
    return envd_stream(request, USE_COMMAND, receive_input_stream, err);
}

int envd_process_close_stdin(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct selection selection;

    TRY(begin(&envd, request, &selection, err));
    return call_and_reply(&envd, MESSAGE(process_input, selection.id.text, .close = true), err);
}

int envd_process_send_signal(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ENVD struct envd envd = {0};
    struct selection selection;
    const char *name = NULL;

    TRY(input_choice(&body, "signal", FIELD_REQUIRED, TEXTS("SIGNAL_SIGKILL", "SIGNAL_SIGTERM"),
                     &name, err));
    TRY(begin(&envd, request, &selection, err));
    return call_and_reply(&envd,
                          MESSAGE(process_signal, selection.id.text,
                                  text_equal(name, "SIGNAL_SIGKILL") ? SIGKILL : SIGTERM),
                          err);
}

int envd_process_update(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ENVD struct envd envd = {0};
    struct selection selection;
    int64_t columns, rows;

    TRY(read_size(&body, FIELD_REQUIRED, &columns, &rows, err));
    TRY(begin(&envd, request, &selection, err));
    return call_and_reply(&envd, MESSAGE(process_resize, selection.id.text, columns, rows), err);
}
