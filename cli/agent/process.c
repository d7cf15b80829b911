#include "cli/agent/process.h"

#include <string.h>

#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/repo/guest.h"
#include "cli/sandboxes/frames.h"
#include "cli/sandboxes/terminal.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/embedded.h"
#include "lib/os/file.h"

/* Each is the shell's $0, by which a running agent is found again. */
#define TERMINAL_MARK "berth-agent-terminal"
#define PROMPT_MARK "berth-agent-prompt"
#define MARK_INDEX 3
/* Where prompt.sh keeps a run. */
#define RUN_DIRECTORY GUEST_STATE_DIRECTORY "/run"
#define MAX_PROMPT_SIZE KIB(128)

#define MAX_LINE_LENGTH 4096
#define RECONNECT_TIMEOUT SECONDS(30)
#define RECONNECT_INTERVAL_MS 500

extern const struct embedded_file prompt_script[];

struct follower {
    struct agent_run *run;
    bool labelled;
    struct buffer lines[2]; /* the unfinished lines of standard output and standard error */
    char cursor_header[64];
    int64_t reconnect_deadline; /* 0 unless the stream has broken */
};

int agent_set_up(const struct definition *agent, const char *sandbox_id, struct error *err)
{
    json_auto_t *reply = NULL;

    if (!agent->setup)
        return 0;
    TRY(client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s:exec", sandbox_id),
                             json_pack("{s:[s,s,s]}", "command", "/bin/sh", "-c", agent->setup),
                             .reply = &reply, .interruptible = true},
        err));
    if (frame_exit_status(reply) == 0)
        return 0;

    AUTO_FREE char *messages = client_get_bytes(reply, "stderr");
    return fail(err, EIO, "the setup command of %s exited with status %d\n%s", agent->name,
                frame_exit_status(reply), messages);
}

static int find_process(struct agent_run *run, struct error *err)
{
    json_auto_t *processes = NULL;
    const json_t *process;
    size_t index;

    TRY(client_list(API_PATH("/sandboxes/%s/processes", run->sandbox_id.text), &processes, err));
    json_array_foreach (processes, index, process) {
        const char *id = json_get_text(process, "process_id");
        const json_t *command = json_object_get(process, "command");
        const char *mark = json_string_value(json_array_get(command, MARK_INDEX));

        if (mark && text_is_one_of(mark, TEXTS(TERMINAL_MARK, PROMPT_MARK)) &&
            id_is_valid(id, "proc_")) {
            run->process_id = id_copy(id);
            run->has_terminal = text_equal(mark, TERMINAL_MARK);
            free(run->prompt);
            run->prompt = xstrdup(json_string_value(json_array_get(command, MARK_INDEX + 1)));
        }
    }
    return 0;
}

int agent_find_run(struct agent_run *run, struct error *err)
{
    AUTO_BUFFER struct buffer prompt = {0};
    struct guest_output output = {.buffer = &prompt, .maximum = MAX_PROMPT_SIZE};

    TRY(find_process(run, err));
    if (*run->process_id.text)
        return 0;
    if (guest_download(run->sandbox_id.text, RUN_DIRECTORY "/prompt", &output, err) < 0)
        return err->code == ENOENT ? 0 : failed(err);
    run->prompt = buffer_take_text(&prompt);
    return 0;
}

/* Returns a new object with the user's variables, and one more unless its value is NULL. */
static json_t *variables_with(const struct agent_run *run, const char *name, const char *value)
{
    json_t *variables = pairs_to_object(run->env, json_string);

    if (value && !json_object_get(variables, name))
        json_object_set_new(variables, name, json_text(value));
    return variables;
}

/* Starts the command in `body`, or else gets a session for the running agent. Takes `body`. */
static int open_session(struct agent_run *run, const char *kind, json_t *body, json_t **session,
                        struct error *err)
{
    if (*run->process_id.text) {
        json_decref(body);
        return client_call(
            (struct api_request){"POST",
                                 API_PATH("/sandboxes/%s/processes/%s:attach", run->sandbox_id.text,
                                          run->process_id.text),
                                 .reply = session},
            err);
    }
    TRY(client_call(
        (struct api_request){"POST",
                             API_PATH("/sandboxes/%s/%s-sessions", run->sandbox_id.text, kind),
                             body, .reply = session},
        err));
    run->process_id = id_with_prefix("proc_", json_get_text(*session, "id"));
    return 0;
}

int agent_run_in_terminal(const struct definition *agent, struct agent_run *run, struct error *err)
{
    json_auto_t *session = NULL;
    struct terminal_end end;

    TRY(open_session(run, "terminal",
                     json_pack("{s:[s,s,s,s],s:o,s:o}", "command", "/bin/sh", "-c", agent->terminal,
                               TERMINAL_MARK, "size", terminal_size(), "env",
                               variables_with(run, "COLORTERM", getenv("COLORTERM"))),
                     &session, err));

    int result = terminal_attach(session, &end, err);
    run->exited = result == 0 && !end.disconnected;
    run->exit_status = end.exit_status;
    if (!run->exited)
        terminal_reset_modes();
    return result;
}

static void print_line(struct follower *follower, int fd)
{
    AUTO_FREE char *text = buffer_take_text(&follower->lines[fd == STDERR_FILENO]);
    AUTO_FREE char *safe = text_printable(text);

    if (follower->labelled)
        fprintf(stderr, "%s | %s\n", follower->run->name, safe);
    else
        dprintf(fd, "%s\n", safe);
}

static int print_output(struct follower *follower, int fd, const json_t *frame, struct error *err)
{
    struct buffer *line = &follower->lines[fd == STDERR_FILENO];
    AUTO_BUFFER struct buffer data = {0};

    TRY(frame_append_output(frame, &data, err));
    /* Control characters could give a terminal commands, such as to set the clipboard. */
    if (!follower->labelled && !isatty(fd))
        return file_write_all(fd, data.data, data.length, err);
    for (size_t i = 0; i < data.length; i++) {
        if (data.data[i] != '\n')
            buffer_append(line, data.data[i] == '\t' ? " " : &data.data[i], 1);
        if (data.data[i] == '\n' || line->length == MAX_LINE_LENGTH)
            print_line(follower, fd);
    }
    return 0;
}

static int on_frame(void *context, const char *id, const json_t *frame, struct error *err)
{
    struct follower *follower = context;

    if (id) {
        FORMAT(follower->cursor_header, "Last-Event-ID: %s", id);
        follower->reconnect_deadline = 0;
    }
    switch (frame_type_of(frame)) {
    case FRAME_STARTED:
        follower->reconnect_deadline = 0;
        return 0;
    case FRAME_STDOUT:
        return print_output(follower, STDOUT_FILENO, frame, err);
    case FRAME_STDERR:
        return print_output(follower, STDERR_FILENO, frame, err);
    case FRAME_ERROR:
        return fail(err, json_is_true(json_object_get(frame, "retryable")) ? EAGAIN : EIO, "%s",
                    json_get_text(frame, "message") ?: "");
    case FRAME_EXITED:
        follower->run->exited = true;
        follower->run->exit_status = frame_exit_status(frame);
        if (text_equal(json_get_text(frame, "reason"), "out_of_memory"))
            fprintf(stderr, "berth: %s ran out of memory; give a larger --memory\n",
                    follower->run->name);
        return 0;
    default:
        return 0;
    }
}

static int follow(struct follower *follower, const json_t *session, struct error *err)
{
    for (;;) {
        int result = client_call(
            (struct api_request){
                "GET", API_PATH("/sessions/%s/events", json_get_text(session, "id")),
                .header = *follower->cursor_header ? follower->cursor_header : NULL,
                .token = json_get_text(json_object_get(session, "attach"), "token"),
                .on_event = on_frame, .context = follower, .interruptible = true},
            err);

        if (follower->run->exited)
            return 0;
        if (follower->reconnect_deadline == 0)
            follower->reconnect_deadline = deadline_in(RECONNECT_TIMEOUT);
        if (result < 0 && (!client_can_retry(result) || now_ms() > follower->reconnect_deadline))
            return result;
        fiber_sleep(RECONNECT_INTERVAL_MS);
    }
}

static int end_on_signal(struct agent_run *run, struct error *err)
{
    run->exit_status = exit_status_for_signal(client_caught_signal);
    if (client_caught_signal != SIGINT)
        return 0;
    if (client_call(
            (struct api_request){"POST", API_PATH("/sandboxes/%s/processes/%s:kill",
                                                  run->sandbox_id.text, run->process_id.text)},
            err) < 0 &&
        err->code != ENOENT)
        return failed(err);
    run->exited = true;
    return 0;
}

static int remove_run(const struct agent_run *run, struct error *err)
{
    if (client_call(
            (struct api_request){"POST",
                                 API_PATH("/sandboxes/%s/files:remove", run->sandbox_id.text),
                                 json_pack("{s:s,s:b}", "path", RUN_DIRECTORY, "recursive", true)},
            err) < 0 &&
        err->code != ENOENT)
        return failed(err);
    return 0;
}

/* The script is in a variable, where an agent's pkill -f cannot match its words. */
static json_t *prompt_request(const struct definition *agent, const char *prompt,
                              const struct agent_run *run)
{
    json_t *variables = variables_with(run, "NO_COLOR", "1");

    json_object_set_new(variables, "BERTH_SCRIPT", json_string(prompt_script->data));
    return json_pack("{s:[s,s,s,s,o,s*],s:o}", "command", "/bin/sh", "-c", "eval \"$BERTH_SCRIPT\"",
                     PROMPT_MARK, json_text(run->prompt ?: prompt),
                     run->prompt ? NULL : agent->prompt, "env", variables);
}

int agent_run_with_prompt(const struct definition *agent, const char *prompt, bool labelled,
                          struct agent_run *run, struct error *err)
{
    struct follower follower = {run, labelled};
    json_auto_t *session = NULL;

    TRY(open_session(run, "process", prompt_request(agent, prompt, run), &session, err));

    int result = follow(&follower, session, err);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (follower.lines[fd == STDERR_FILENO].length > 0)
            print_line(&follower, fd);
    TRY(result == -EINTR ? end_on_signal(run, err) : result);
    return run->exited ? remove_run(run, err) : 0;
}
