#include "cli/sandboxes/remote_command.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "cli/client/progress.h"
#include "cli/sandboxes/frames.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/net/stream.h"

#define INPUT_BUFFER_SIZE KIB(256)
#define RECONNECT_TIMEOUT SECONDS(30)
#define RECONNECT_INTERVAL_MS 200
#define STARTING_LABEL "Waiting for the sandbox"

struct remote_command {
    char process_path[256]; /* of the process in the API */
    char events_path[256];  /* of its event stream */
    char token[80];         /* for attaching to the session again, or empty to use the API key */
    char cursor_header[64]; /* a Last-Event-ID header, or empty before any output */
    bool forwards_input, started, exited;
    bool shows_progress; /* until the process starts, which may have to wait for a wake */
    bool lost;           /* the sandbox was rolled back, recovered or restarted */
    int exit_status;
    int64_t reconnect_deadline; /* 0 unless the stream has broken */
};

/* Returns how many bytes were read. A read error counts as the end of the input. */
static size_t read_input(char *data, size_t size)
{
    for (;;) {
        ssize_t length = -1;

        if (fiber_wait_fd(STDIN_FILENO, POLLIN, NO_DEADLINE) == 0)
            length = read(STDIN_FILENO, data, size);
        if (length >= 0)
            return length;
        if (errno != EINTR && errno != EAGAIN)
            return 0;
    }
}

/* Runs in a thread that is never joined, so that input which stays open does not delay the exit. */
static void *forward_input(void *argument)
{
    static char data[INPUT_BUFFER_SIZE];
    const char *process_path = argument;
    struct error err;
    size_t length;
    int result;

    do {
        length = read_input(data, sizeof(data));

        const char *path = API_PATH("%s/stdin?close=%s", process_path, length ? "false" : "true");
        result = client_call((struct api_request){"POST", path, .upload = {data, length}}, &err);
    } while (result == 0 && length > 0);

    /*
     * The process may have closed its input (EEXIST) or exited (ENOENT). Any other failure loses
     * data, so the process is terminated instead of being shown an early end of file.
     */
    if (result < 0 && result != -EEXIST && result != -ENOENT) {
        fprintf(stderr, "berth: standard input could not be delivered: %s\n", err.message);
        kill(getpid(), SIGTERM);
    }
    return NULL;
}

static int write_output(int fd, const json_t *frame, struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};

    TRY(frame_append_output(frame, &data, err));
    return stream_write(&(struct stream){fd, .deadline = NO_DEADLINE}, data.data, data.length, err);
}

static void on_command_created(struct remote_command *remote, const json_t *command)
{
    struct id session_id = id_copy(json_get_text(command, "session_id"));

    FORMAT(remote->events_path, "/sessions/%s/events", session_id.text);
    FORMAT(remote->token, "%s", json_get_text(json_object_get(command, "attach"), "token") ?: "");
    FORMAT(remote->process_path, "/sandboxes/%s/processes/%s",
           json_get_text(command, "sandbox_id") ?: "", session_id.text);
}

static void on_process_exited(struct remote_command *remote, const json_t *frame)
{
    const char *cause = frame_exit_cause(frame);

    remote->exited = true;
    remote->exit_status = frame_exit_status(frame);
    if (cause)
        fprintf(stderr, "berth: %s\n", cause);
}

static int on_process_started(struct remote_command *remote, struct error *err)
{
    pthread_t thread;

    /* The frame is repeated after each reconnection. */
    if (remote->started)
        return 0;
    remote->started = true;
    progress_end(&remote->shows_progress);
    if (!remote->forwards_input)
        return 0;
    errno = pthread_create(&thread, NULL, forward_input, xstrdup(remote->process_path));
    return errno != 0 ? fail_errno(err, "read standard input") : 0;
}

static int error_from_frame(const json_t *frame, struct error *err)
{
    bool retryable = json_is_true(json_object_get(frame, "retryable"));

    return fail(err, retryable ? EAGAIN : EIO, "%s", json_get_text(frame, "message") ?: "");
}

static int on_frame(void *context, const char *id, const json_t *frame, struct error *err)
{
    struct remote_command *remote = context;
    const char *reason = json_get_text(frame, "reason");

    remote->reconnect_deadline = 0;
    /* If this went on, output would be repeated, and the exit status would be another run's. */
    if (text_equal(reason, "cursor_replay_unavailable")) {
        remote->lost = true;
        return fail(err, EIO,
                    "the sandbox was rolled back or recovered while the command ran, or its agent "
                    "was restarted");
    }
    if (text_equal(reason, "revoked"))
        return fail(err, EACCES,
                    "the session or its API key was revoked; the command is still running");
    if (id)
        FORMAT(remote->cursor_header, "Last-Event-ID: %s", id);

    switch (frame_type_of(frame)) {
    case FRAME_STARTED:
        return on_process_started(remote, err);
    case FRAME_STDOUT:
        return write_output(STDOUT_FILENO, frame, err);
    case FRAME_STDERR:
        return write_output(STDERR_FILENO, frame, err);
    case FRAME_ERROR:
        return error_from_frame(frame, err);
    case FRAME_COMMAND:
        on_command_created(remote, json_object_get(frame, "command"));
        break;
    case FRAME_GAP:
        fputs("berth: some of the output was lost\n", stderr);
        break;
    case FRAME_EXITED:
        on_process_exited(remote, frame);
        break;
    case FRAME_OTHER:
        break;
    }
    return 0;
}

/*
 * Input is forwarded unless it is /dev/null, or a terminal, which the user's shell goes on reading.
 */
static bool has_input(void)
{
    struct stat input, null;

    return !isatty(STDIN_FILENO) && fstat(STDIN_FILENO, &input) == 0 &&
           !(S_ISCHR(input.st_mode) && stat("/dev/null", &null) == 0 &&
             input.st_rdev == null.st_rdev);
}

static int send_signal(const struct remote_command *remote, int number, struct error *err)
{
    struct api_request call = {
        "POST", API_PATH("%s:%s", remote->process_path, number == SIGKILL ? "kill" : "signal"),
        number == SIGKILL ? NULL : json_pack("{s:i}", "signal", number)};
    int result = client_call(call, err);

    /* The process may have exited already. */
    return result == -ENOENT ? 0 : result;
}

/* Starts the command, and handles its frames until the stream ends. Takes `request`. */
static int start(struct remote_command *remote, const char *sandbox_id, json_t *request,
                 struct error *err)
{
    json_object_set_new(request, "keep_stdin_open", json_boolean(remote->forwards_input));
    remote->shows_progress = progress_begin(STARTING_LABEL);

    int result = client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s/commands", sandbox_id), request,
                             .header = "Accept: text/event-stream", .on_event = on_frame,
                             .context = remote, .interruptible = true},
        err);
    progress_end(&remote->shows_progress);
    return result;
}

/* Returns a request for the frames that follow the last one received. */
static struct api_request resume_request(struct remote_command *remote)
{
    return (struct api_request){
        .method = "GET",
        .path = remote->events_path,
        .header = *remote->cursor_header ? remote->cursor_header : NULL,
        .token = *remote->token ? remote->token : NULL,
        .on_event = on_frame,
        .context = remote,
        .interruptible = true,
    };
}

static int on_frame_after_loss(void *cause, const char *id UNUSED, const json_t *frame,
                               struct error *err)
{
    enum frame_type type = frame_type_of(frame);

    if (type == FRAME_OTHER || type == FRAME_GAP)
        return 0;
    if (type == FRAME_ERROR && !json_is_true(json_object_get(frame, "retryable")))
        *(char **)cause = xstrdup(json_get_text(frame, "message") ?: "");
    return fail(err, ECANCELED, "no more frames are needed");
}

/*
 * Fails with the API's reason for the loss of the command, or else with the error that is in `err`.
 * If the process is gone, the reason follows the gap in an error frame. But if a snapshot brought
 * it back, nothing may follow for a long time. So this reads a new stream, whose first frames tell
 * the two cases apart.
 */
static int explain_loss(struct remote_command *remote, struct error *err)
{
    struct api_request request = resume_request(remote);
    AUTO_FREE char *cause = NULL;
    struct error end_of_stream;

    request.on_event = on_frame_after_loss;
    request.context = &cause;
    if (client_call(request, &end_of_stream) == -ECANCELED && cause && *cause)
        return fail(err, EIO, "%s", cause);
    return failed(err);
}

/* Waits before reconnecting to a stream that ended with `result`, or fails with that result. */
static int wait_to_reconnect(struct remote_command *remote, int result)
{
    if (remote->reconnect_deadline == 0)
        remote->reconnect_deadline = deadline_in(RECONNECT_TIMEOUT);
    if (result < 0 && (!client_can_retry(result) || now_ms() > remote->reconnect_deadline))
        return result;
    fiber_sleep(RECONNECT_INTERVAL_MS);
    return 0;
}

static int run(const char *sandbox_id, json_t *request, bool hangs_up, int *exit_status,
               struct error *err)
{
    struct remote_command remote = {
        .forwards_input = has_input() || json_is_true(json_object_get(request, "keep_stdin_open"))};
    bool signalled = false;
    int result = start(&remote, sandbox_id, request, err);

    if (!remote.started)
        return result < 0 ? result : fail(err, EIO, "the server did not start the command");
    while (!remote.exited) {
        if (remote.lost)
            return explain_loss(&remote, err);
        if (hangs_up && (result == -EPIPE || client_caught_signal))
            return send_signal(&remote, SIGHUP, err);
        if (result == -EPIPE) {
            /* Nobody reads our output any more. A local command would have died of SIGPIPE. */
            *exit_status = exit_status_for_signal(SIGPIPE);
            return send_signal(&remote, SIGKILL, err);
        }
        if (result == -EINTR) {
            /* The first signal is forwarded for the command to handle. A second one kills it. */
            TRY(send_signal(&remote, signalled ? SIGKILL : client_caught_signal, err));
            client_caught_signal = 0;
            signalled = true;
        } else {
            TRY(wait_to_reconnect(&remote, result));
        }
        result = client_call(resume_request(&remote), err);
    }
    *exit_status = remote.exit_status;
    return 0;
}

int remote_command_run(const char *sandbox_id, json_t *request, int *exit_status, struct error *err)
{
    return run(sandbox_id, request, false, exit_status, err);
}

int remote_command_relay(const char *sandbox_id, json_t *request, struct error *err)
{
    /* sftp survives Ctrl-C by having its children ignore it, which must then hold here too. */
    bool ignores_interrupts = signal(SIGINT, SIG_IGN) == SIG_IGN;

    client_catch_signals();
    if (ignores_interrupts)
        signal(SIGINT, SIG_IGN);
    return run(sandbox_id, request, true, &(int){0}, err);
}

static int on_frame_until_start(void *process_id, const char *id UNUSED, const json_t *frame,
                                struct error *err)
{
    enum frame_type type = frame_type_of(frame);

    if (type == FRAME_ERROR)
        return error_from_frame(frame, err);
    if (type != FRAME_STARTED)
        return 0;
    *(struct id *)process_id = id_copy(json_get_text(frame, "process_id"));
    return fail(err, ECANCELED, "no more frames are needed");
}

int remote_command_detach(const char *sandbox_id, json_t *request, struct id *process_id,
                          struct error *err)
{
    SHOW_PROGRESS(STARTING_LABEL);
    int result =
        client_call((struct api_request){"POST", API_PATH("/sandboxes/%s/commands", sandbox_id),
                                         request, .header = "Accept: text/event-stream",
                                         .on_event = on_frame_until_start, .context = process_id},
                    err);

    if (result == -ECANCELED)
        return 0;
    return result < 0 ? result : fail(err, EIO, "the server did not start the command");
}

int remote_command_print_output(const char *process_path, bool follow, int *exit_status,
                                struct error *err)
{
    struct remote_command remote = {0};

    FORMAT(remote.events_path, "%s/output?follow=%s", process_path, follow ? "true" : "false");
    for (;;) {
        int result = client_call(resume_request(&remote), err);

        if (result == -EPIPE)
            return 0;
        if (!follow || !remote.started)
            return result;
        if (remote.exited) {
            *exit_status = remote.exit_status;
            return 0;
        }
        TRY(wait_to_reconnect(&remote, result));
    }
}
