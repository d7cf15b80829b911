#include "cli/sandboxes/remote_command.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/net/stream.h"

#define INPUT_BUFFER_SIZE KIB(256)
#define RECONNECT_TIMEOUT SECONDS(30)
#define RECONNECT_INTERVAL_MS 200

struct remote_command {
    char process_path[256];
    char token[80];
    char cursor_header[64]; /* a Last-Event-ID header */
    struct id session_id;
    bool forwards_input, started;
    int64_t reconnect_deadline; /* 0 unless the stream has broken */
    int exit_code;              /* negative until it has ended */
};

/* A thread that nobody waits for, so that input which never ends holds nothing up. */
static void *forward_input(void *process_path)
{
    static char data[INPUT_BUFFER_SIZE];
    struct error err;

    for (ssize_t length = 1; length != 0;) {
        length = fiber_wait_fd(STDIN_FILENO, POLLIN, NO_DEADLINE)
                     ?: read(STDIN_FILENO, data, sizeof(data));
        if (length < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        length = length < 0 ? 0 : length;
        if (client_call((struct api_request){"POST",
                                             API_PATH("%s/stdin?close=%s", (char *)process_path,
                                                      length ? "false" : "true"),
                                             .upload = {data, length}},
                        &err) == 0)
            continue;
        /*
         * A program is free to close its input. Anything else loses data, and must not look like
         * its end.
         */
        if (err.code != EEXIST && err.code != ENOENT) {
            fprintf(stderr, "berth: standard input could not be delivered: %s\n", err.message);
            kill(getpid(), SIGTERM);
        }
        break;
    }
    return NULL;
}

static int write_output(int fd, const json_t *frame, struct error *err)
{
    const json_t *encoded = json_object_get(frame, "data_base64");
    AUTO_BUFFER struct buffer data = {0};

    if (!json_is_string(encoded) ||
        !base64_decode(&data, json_string_value(encoded), json_string_length(encoded)))
        return fail(err, EBADMSG, "the server sent output that is not base64");
    return stream_write(&(struct stream){fd, .deadline = NO_DEADLINE}, data.data, data.length, err);
}

static void on_command_created(struct remote_command *remote, const json_t *command)
{
    remote->session_id = id_copy(json_get_text(command, "session_id"));
    FORMAT(remote->token, "%s", json_get_text(json_object_get(command, "attach"), "token") ?: "");
    FORMAT(remote->process_path, "/sandboxes/%s/processes/%s",
           json_get_text(command, "sandbox_id") ?: "", remote->session_id.text);
}

static void on_process_exited(struct remote_command *remote, const json_t *frame)
{
    remote->exit_code = (int)json_get_integer(frame, "exit_code") & 0xff;
    if (text_equal(json_get_text(frame, "status"), "timed_out"))
        fputs("berth: the command ran past its timeout\n", stderr);
    if (text_equal(json_get_text(frame, "reason"), "out_of_memory"))
        fputs("berth: the sandbox ran out of memory; --memory gives a new one more\n", stderr);
}

static int on_frame(void *context, const char *id, const json_t *frame, struct error *err)
{
    struct remote_command *remote = context;
    const char *type = json_get_text(frame, "type");
    pthread_t input_thread;

    remote->reconnect_deadline = 0;
    if (id)
        FORMAT(remote->cursor_header, "Last-Event-ID: %s", id);
    if (text_equal(type, "stdout") || text_equal(type, "stderr"))
        return write_output(text_equal(type, "stdout") ? STDOUT_FILENO : STDERR_FILENO, frame, err);
    if (text_equal(type, "error"))
        return fail(err, json_is_true(json_object_get(frame, "retryable")) ? EAGAIN : EIO, "%s",
                    json_get_text(frame, "message") ?: "");
    if (text_equal(type, "command"))
        on_command_created(remote, json_object_get(frame, "command"));
    /* The output would start again, and the end would be that of another run. */
    if (text_equal(json_get_text(frame, "reason"), "cursor_replay_unavailable"))
        return fail(err, EIO, "the sandbox was rolled back or recovered while the command ran");
    if (text_equal(json_get_text(frame, "reason"), "revoked"))
        return fail(err, EACCES, "the session or its API key was revoked; the command runs on");
    if (text_equal(type, "resync_required"))
        fputs("berth: some of the output was lost\n", stderr);
    if (text_equal(type, "process_exited"))
        on_process_exited(remote, frame);
    if (text_equal(type, "process_started") && !remote->started) {
        remote->started = true;
        if (remote->forwards_input && (errno = pthread_create(&input_thread, NULL, forward_input,
                                                              xstrdup(remote->process_path))) != 0)
            return fail_errno(err, "read standard input");
    }
    return 0;
}

/* A terminal is left to the shell, and /dev/null needs no calls. */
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

    return client_call(call, err) < 0 && err->code != ENOENT ? failed(err) : 0;
}

int remote_command_run(const char *sandbox_id, json_t *request, struct error *err)
{
    struct remote_command remote = {.forwards_input = has_input(), .exit_code = -1};
    bool signalled = false;

    json_object_set_new(request, "keep_stdin_open", json_boolean(remote.forwards_input));
    int result =
        client_call((struct api_request){"POST", API_PATH("/sandboxes/%s/commands", sandbox_id),
                                         request, "Accept: text/event-stream", .on_event = on_frame,
                                         .context = &remote, .interruptible = true},
                    err);
    while (remote.started && remote.exit_code < 0) {
        if (result == -EPIPE)
            return send_signal(&remote, SIGKILL, err) ?: 128 + SIGPIPE;
        if (result == -EINTR) {
            /* The first signal is the command's to handle, and a second ends it. */
            TRY(send_signal(&remote, signalled ? SIGKILL : client_caught_signal, err));
            client_caught_signal = 0;
            signalled = true;
        } else {
            remote.reconnect_deadline = remote.reconnect_deadline ?: deadline_in(RECONNECT_TIMEOUT);
            if (result < 0 && ((result != -ENOTCONN && result != -EAGAIN) ||
                               now_ms() > remote.reconnect_deadline))
                return result;
            fiber_sleep(RECONNECT_INTERVAL_MS);
        }
        result = client_call(
            (struct api_request){"GET", API_PATH("/sessions/%s/events", remote.session_id.text),
                                 .header = *remote.cursor_header ? remote.cursor_header : NULL,
                                 .token = remote.token, .on_event = on_frame, .context = &remote,
                                 .interruptible = true},
            err);
    }
    return remote.started ? remote.exit_code : result ?: fail(err, EIO, "the server did not start the command");
}
