/* `berth shell`: connects the local terminal to a shell in a sandbox. */
#include <event2/event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/session_socket.h"
#include "cli/commands.h"
#include "cli/sandboxes/frames.h"
#include "lib/async/fiber.h"
#include "lib/digest.h"

#define INPUT_BUFFER_SIZE 4096

struct shell {
    const json_t *session;
    struct session_socket connection;
    struct fiber *reader;
    struct condition resized;
    bool size_is_stale;
    bool disconnected; /* our terminal closed, or a signal told us to exit */
    int exit_status;   /* of the remote shell */
    int result;        /* zero or a negative errno, with `err` */
    struct error *err;
};

static json_t *terminal_size(void)
{
    struct winsize size = {0};

    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return json_pack("{s:i,s:i}", "cols", size.ws_col ?: 80, "rows", size.ws_row ?: 24);
}

static void send_keys(void *argument)
{
    struct shell *shell = argument;
    char keys[INPUT_BUFFER_SIZE];
    struct error err;

    while (fiber_wait_fd(STDIN_FILENO, POLLIN, NO_DEADLINE) == 0) {
        ssize_t length = read(STDIN_FILENO, keys, sizeof(keys));

        if (length <= 0) {
            fiber_cancel(shell->reader);
            return;
        }
        if (websocket_send_json(shell->connection.socket,
                                json_pack("{s:s,s:o}", "type", "input", "data_base64",
                                          json_base64((struct bytes){keys, length})),
                                &err) < 0)
            return;
    }
}

static void send_sizes(void *argument)
{
    struct shell *shell = argument;
    struct error err;

    while (shell->size_is_stale || condition_wait(&shell->resized, NO_DEADLINE) == 0) {
        json_t *frame = terminal_size();

        shell->size_is_stale = false;
        json_object_set_new(frame, "type", json_string("resize"));
        if (websocket_send_json(shell->connection.socket, frame, &err) < 0)
            return;
    }
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *argument)
{
    struct shell *shell = argument;

    if (number != SIGWINCH) {
        fiber_cancel(shell->reader);
        return;
    }
    shell->size_is_stale = true;
    condition_broadcast(&shell->resized);
}

/* Copies the shell's output to our terminal until the shell exits, and records its exit status. */
static int show_output(struct shell *shell, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    struct error last_error = {EIO, "the session was closed"};
    enum websocket_message kind;

    for (;;) {
        TRY(websocket_receive(shell->connection.socket, &kind, &message, err));
        if (kind == WEBSOCKET_CLOSED)
            return fail(err, EIO, "%s", last_error.message);

        json_auto_t *frame = json_parse(message.data);
        enum frame_type type = frame_type_of(frame);
        const char *encoded = json_get_text(frame, "data_base64");
        AUTO_BUFFER struct buffer data = {0};

        if (type == FRAME_EXITED) {
            shell->exit_status = frame_exit_status(frame);
            return 0;
        }
        if (type == FRAME_ERROR)
            error_set(&last_error, EIO, "%s", json_get_text(frame, "message") ?: "");
        if (encoded && base64_decode(&data, encoded, strlen(encoded)))
            TRY(stream_write(&(struct stream){STDOUT_FILENO, .deadline = NO_DEADLINE}, data.data,
                             data.length, err));
    }
}

static int run_terminal(struct shell *shell, struct error *err)
{
    struct termios cooked, raw;

    TRY(session_socket_open(&shell->connection, shell->session, "", err));
    if (tcgetattr(STDIN_FILENO, &cooked) < 0)
        return fail_errno(err, "standard input");
    raw = cooked;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);

    AUTO_STOP struct fiber *keys = fiber_start(send_keys, shell);
    AUTO_STOP struct fiber *sizes = fiber_start(send_sizes, shell);
    int result = show_output(shell, err);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked);
    if (result != -ECANCELED)
        return result;
    shell->disconnected = true;
    shell->exit_status = exit_status_for_signal(SIGHUP);
    return 0;
}

static void shell_fiber(void *argument)
{
    static const int signals[] = {SIGWINCH, SIGTERM, SIGHUP, SIGINT};
    struct shell *shell = argument;

    shell->reader = fiber_self();
    for (size_t i = 0; i < COUNT(signals); i++)
        evsignal_add(evsignal_new(loop_base(), signals[i], on_signal, shell), NULL);
    shell->result = run_terminal(shell, shell->err);
    session_socket_done(&shell->connection);
    loop_stop();
}

int command_shell(struct invocation *invocation, struct error *err)
{
    const char *user = NULL;
    const struct usage usage = {"berth shell [OPTIONS] SANDBOX",
                                "Opens a shell in a sandbox, and exits with its status.",
                                .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"user", 'u', "USER", "Open the shell as this user", .value = &user}, {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *session = NULL;
    struct error cleanup_error;
    struct id id;

    if (!isatty(STDIN_FILENO))
        usage_error("a shell needs a terminal; berth exec takes input from a pipe or a file");
    TRY(sandbox_resolve(operands[0], &id, err));

    json_t *body = json_pack("{s:[s,s,s],s:o,s:o}", "command", "/bin/sh", "-c",
                             "exec \"${SHELL:-/bin/sh}\" -l", "size", terminal_size(), "user",
                             json_text(user));
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/sandboxes/%s/terminal-sessions", id.text), body,
                                         .reply = &session},
                    err));

    struct shell shell = {session, .err = err};
    fiber_spawn(shell_fiber, &shell);
    loop_run();
    /*
     * The session is ended only if we disconnected. A shell that exited by itself may have left
     * programs running on purpose.
     */
    if (shell.disconnected &&
        client_call((struct api_request){"DELETE", API_PATH("/sandboxes/%s/sessions/%s", id.text,
                                                            json_get_text(session, "id"))},
                    &cleanup_error) < 0)
        fprintf(stderr, "berth: the shell is still running: %s\n", cleanup_error.message);
    invocation->exit_status = shell.exit_status;
    return shell.result;
}
