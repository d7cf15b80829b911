#include "services/api/mcp/commands.h"

#include <string.h>

#include "lib/async/fiber.h"
#include "lib/embedded.h"
#include "lib/log.h"
#include "services/api/guest/command_request.h"
#include "services/api/guest/process_output.h"
#include "services/api/ports/ports.h"

/* Both streams go to one pipe, so that they keep their order. An image may have no bash. */
#define SHELL_SCRIPT \
    "exec 2>&1; [ -x /bin/bash ] && exec /bin/bash -c \"$0\"; exec /bin/sh -c \"$0\""
/* How long a call collects the output of a background process, unless it says otherwise. */
#define DEFAULT_WAIT_S 1

extern const struct embedded_file search_script[];

/* A process of the call's sandbox, and what has been read from it. */
struct run {
    struct target target;
    struct id process_id;
    struct excerpt output;
    int64_t cursor;
    bool ended;
    struct process_exited end;
};

static void run_done(struct run *run)
{
    target_done(&run->target);
    excerpt_done(&run->output);
}

/* Reads until the process ends or `wait_ms` has passed. `start` is NULL if the process exists. */
static int follow(struct request *request, struct run *run, const struct process_start *start,
                  int64_t wait_ms, struct error *err)
{
    AUTO_PROCESS_READER struct process_reader reader = {request, &run->target, run->process_id.text,
                                                        start, run->cursor};

    TRY(process_reader_attach(&reader, err));

    int64_t deadline = wait_ms ? deadline_in(wait_ms) : NO_DEADLINE;
    while (!run->ended && now_ms() < deadline) {
        int result = process_reader_next(&reader, deadline, err);

        if (result == -ETIMEDOUT)
            break;
        TRY(result);
        if (reader.rewound && (start || !reader.pid))
            return target_refuse_rewound(request, &run->target, CONFLICT, err);

        const void *frame = reader.connection.frame;
        if (RECORD_AS(process_output, frame))
            excerpt_add(&run->output, ((const struct process_output *)frame)->data);
        if (RECORD_AS(process_gap, frame))
            excerpt_add_text(&run->output, reader.rewound ? "[… the sandbox was rolled back …]\n"
                                                          : "[… older output is lost …]\n");
        if ((run->ended = RECORD_AS(process_exited, frame) != NULL))
            run->end = *(const struct process_exited *)frame;
    }
    run->cursor = reader.after;
    return 0;
}

static int kill_tree(struct request *request, const struct run *run, struct error *err)
{
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(agent_connection_open(&connection, request, &run->target, err));
    return agent_connection_call(&connection,
                                 MESSAGE(process_signal, run->process_id.text, .kill_tree = true),
                                 TYPE(done), err);
}

/* If the call is canceled, nobody will learn of the process, so it is killed. */
static int start_and_follow(struct tool_call *call, struct run *run, struct process_start start,
                            int64_t wait_ms, struct error *err)
{
    struct request *request = call->arguments.request;
    AUTO_COMMAND_REQUEST struct command_request command = {0};
    struct error kill_error;

    TRY(target_find(request, call->sandbox_id.text, &run->target, err));
    command_request_inherit_env(&command, &run->target);
    run->process_id = id_new("proc_");
    start.process_id = run->process_id.text;
    start.env = list_array(&command.env);

    int result = follow(request, run, &start, wait_ms, err);
    if (result == -ECANCELED) {
        AUTO_SHIELD bool shield = fiber_shield();

        if (kill_tree(request, run, &kill_error) < 0 && request->guest_errno != ESRCH)
            log_warning("cannot end the canceled command %s: %s", run->process_id.text,
                        kill_error.message);
    }
    return result;
}

static int report(struct tool_call *call, const struct run *run)
{
    if (!run->ended)
        tool_add_text(call, "Running as process %s. For later output, pass after=%ld.",
                      run->process_id.text, run->cursor);
    else if (run->end.timed_out)
        tool_add_text(call, "Ended at its timeout.");
    else
        tool_add_text(call, "Exit code %ld%s.", run->end.exit_code,
                      run->end.out_of_memory ? ", out of memory" : "");
    return tool_add_excerpt(call, &run->output);
}

int mcp_run_command(struct tool_call *call, struct error *err)
{
    bool background = tool_flag(call, "background");
    int64_t timeout_s = tool_integer(call, "timeout", background ? 0 : DEFAULT_TIMEOUT_S);
    AUTO(run_done) struct run run = {{USE_COMMAND}};
    struct process_start start = {
        .argv = TEXTS("/bin/sh", "-c", SHELL_SCRIPT, tool_text(call, "command")),
        .cwd = tool_text(call, "cwd"),
        .cwd_from_workdir = true,
        .timeout_ms = SECONDS(timeout_s),
    };

    TRY(start_and_follow(call, &run, start, background ? SECONDS(DEFAULT_WAIT_S) : 0, err));
    if (!run.end.timed_out)
        return report(call, &run);
    tool_add_text(call, "Ended at its timeout of %ld s.", timeout_s);
    return tool_add_excerpt(call, &run.output);
}

static int find_process(struct tool_call *call, struct run *run, struct error *err)
{
    run->process_id = id_copy(tool_text(call, "process"));
    if (!id_is_valid(run->process_id.text, "proc_"))
        return input_refuse(&call->arguments, "process", err, "must be an id from run_command");
    return target_find(call->arguments.request, call->sandbox_id.text, &run->target, err);
}

int mcp_read_output(struct tool_call *call, struct error *err)
{
    AUTO(run_done) struct run run = {{USE_COMMAND}, .cursor = tool_integer(call, "after", 0)};

    TRY(find_process(call, &run, err));
    TRY(follow(call->arguments.request, &run, NULL,
               SECONDS(tool_integer(call, "wait", DEFAULT_WAIT_S)), err));
    return report(call, &run);
}

int mcp_stop_process(struct tool_call *call, struct error *err)
{
    AUTO(run_done) struct run run = {{USE_COMMAND}};

    TRY(find_process(call, &run, err));
    TRY(kill_tree(call->arguments.request, &run, err));
    return tool_add_text(call, "Stopped.");
}

int mcp_search(struct tool_call *call, struct error *err)
{
    AUTO(run_done) struct run run = {{USE_COMMAND}};
    struct process_start start = {
        .argv = TEXTS("/bin/sh", "-c", search_script->data, "search", tool_text(call, "pattern"),
                      tool_text(call, "path") ?: "", tool_text(call, "glob") ?: "*",
                      DECIMAL(MAX_LISTED)),
        .timeout_ms = SECONDS(DEFAULT_TIMEOUT_S),
    };

    if (strchr(tool_text(call, "glob") ?: "", '{'))
        return input_refuse(&call->arguments, "glob", err,
                            "cannot have braces; search for each kind of file in turn");
    TRY(start_and_follow(call, &run, start, 0, err));

    AUTO_FREE char *text = excerpt_text(&run.output);
    if (run.end.exit_code != 0)
        return refuse(call->arguments.request, err, INVALID_REQUEST, "%s",
                      run.end.timed_out ? "the search took too long; give a narrower path" : text);

    int lines = 0;
    for (const char *end = text; (end = strchr(end, '\n')); end++)
        lines++;
    tool_add_text(call, "%s", *text ? text : "Nothing matches.");
    if (lines >= MAX_LISTED || run.output.omitted)
        tool_add_text(call, "[… there may be more; give a narrower pattern, path or glob …]");
    return 0;
}

int mcp_expose_port(struct tool_call *call, struct error *err)
{
    json_auto_t *exposure = NULL;

    TRY(port_open_private(call->arguments.request, call->sandbox_id.text,
                          tool_integer(call, "port", 0), &exposure, err));
    return tool_add_text(call, "%s", json_get_text(exposure, "url"));
}
