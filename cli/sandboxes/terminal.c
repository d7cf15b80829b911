#include "cli/sandboxes/terminal.h"

#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "cli/client/client.h"
#include "cli/client/session_socket.h"
#include "cli/sandboxes/frames.h"
#include "lib/async/fiber.h"

#define INPUT_BUFFER_SIZE 4096

struct terminal {
    const json_t *session;
    struct session_socket connection;
    struct fiber *reader;
    struct condition resized;
    bool size_is_stale;
    struct terminal_end *end;
    int result; /* zero or a negative errno, with `err` */
    struct error *err;
};

json_t *terminal_size(void)
{
    struct winsize size = {0};

    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    return json_pack("{s:i,s:i}", "cols", size.ws_col ?: 80, "rows", size.ws_row ?: 24);
}

static void send_keys(void *argument)
{
    struct terminal *terminal = argument;
    char keys[INPUT_BUFFER_SIZE];
    struct error err;

    while (fiber_wait_fd(STDIN_FILENO, POLLIN, NO_DEADLINE) == 0) {
        ssize_t length = read(STDIN_FILENO, keys, sizeof(keys));

        if (length <= 0) {
            fiber_cancel(terminal->reader);
            return;
        }
        if (websocket_send_json(terminal->connection.socket,
                                json_pack("{s:s,s:o}", "type", "input", "data_base64",
                                          json_base64((struct bytes){keys, length})),
                                &err) < 0)
            return;
    }
}

static void send_sizes(void *argument)
{
    struct terminal *terminal = argument;
    struct error err;

    while (terminal->size_is_stale || condition_wait(&terminal->resized, NO_DEADLINE) == 0) {
        json_t *frame = terminal_size();

        terminal->size_is_stale = false;
        json_object_set_new(frame, "type", json_string("resize"));
        if (websocket_send_json(terminal->connection.socket, frame, &err) < 0)
            return;
    }
}

static void on_signal(evutil_socket_t number, short what UNUSED, void *argument)
{
    struct terminal *terminal = argument;

    if (number != SIGWINCH) {
        fiber_cancel(terminal->reader);
        return;
    }
    terminal->size_is_stale = true;
    condition_broadcast(&terminal->resized);
}

/* Copies the program's output to our terminal until it exits, and records its exit status. */
static int show_output(struct terminal *terminal, struct error *err)
{
    AUTO_BUFFER struct buffer message = {0};
    struct error last_error = {EIO, "the session was closed"};
    enum websocket_message kind;

    for (;;) {
        TRY(websocket_receive(terminal->connection.socket, &kind, &message, err));
        if (kind == WEBSOCKET_CLOSED)
            return fail(err, EIO, "%s", last_error.message);

        json_auto_t *frame = json_parse(message.data);
        enum frame_type type = frame_type_of(frame);
        AUTO_BUFFER struct buffer data = {0};

        if (type == FRAME_EXITED) {
            terminal->end->exit_status = frame_exit_status(frame);
            terminal->end->cause = frame_exit_cause(frame);
            return 0;
        }
        if (type == FRAME_ERROR)
            error_set(&last_error, EIO, "%s", json_get_text(frame, "message") ?: "");
        TRY(frame_append_output(frame, &data, err));
        TRY(stream_write(&(struct stream){STDOUT_FILENO, .deadline = NO_DEADLINE}, data.data,
                         data.length, err));
    }
}

static int run_terminal(struct terminal *terminal, struct error *err)
{
    struct termios cooked, raw;

    TRY(session_socket_open(&terminal->connection, terminal->session, "", err));
    if (tcgetattr(STDIN_FILENO, &cooked) < 0)
        return fail_errno(err, "standard input");
    raw = cooked;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);

    AUTO_STOP struct fiber *keys = fiber_start(send_keys, terminal);
    AUTO_STOP struct fiber *sizes = fiber_start(send_sizes, terminal);
    int result = show_output(terminal, err);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked);
    if (result != -ECANCELED)
        return result;
    terminal->end->disconnected = true;
    terminal->end->exit_status = exit_status_for_signal(SIGHUP);
    return 0;
}

static void terminal_fiber(void *argument)
{
    static const int signals[] = {SIGWINCH, SIGTERM, SIGHUP, SIGINT};
    struct terminal *terminal = argument;

    terminal->reader = fiber_self();
    for (size_t i = 0; i < COUNT(signals); i++)
        evsignal_add(evsignal_new(loop_base(), signals[i], on_signal, terminal), NULL);
    terminal->result = run_terminal(terminal, terminal->err);
    session_socket_done(&terminal->connection);
    loop_stop();
}

int terminal_attach(const json_t *session, struct terminal_end *end, struct error *err)
{
    /* A program that was already running may have had a terminal of another size. */
    struct terminal terminal = {session, .size_is_stale = true, .end = end, .err = err};

    *end = (struct terminal_end){0};
    fiber_spawn(terminal_fiber, &terminal);
    loop_run();
    return terminal.result;
}

int terminal_run(const char *sandbox_id, json_t *request, int *exit_status, struct error *err)
{
    json_auto_t *session = NULL;
    struct error cleanup_error;
    struct terminal_end end;

    json_object_set_new(request, "size", terminal_size());
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/sandboxes/%s/terminal-sessions", sandbox_id),
                                         request, .reply = &session},
                    err));

    int result = terminal_attach(session, &end, err);
    /*
     * The session is ended only if we disconnected. A shell that exited by itself may have left
     * programs running on purpose.
     */
    if (end.disconnected &&
        client_call((struct api_request){"DELETE", API_PATH("/sandboxes/%s/sessions/%s", sandbox_id,
                                                            json_get_text(session, "id"))},
                    &cleanup_error) < 0)
        fprintf(stderr, "berth: the command is still running: %s\n", cleanup_error.message);
    if (end.cause)
        fprintf(stderr, "berth: %s\n", end.cause);
    *exit_status = end.exit_status;
    return result;
}

void terminal_reset_modes(void)
{
    /* The alternate screen, mouse and focus reports, bracketed paste, key encodings and cursor. */
    fputs("\033[?1049l\033[?1000;1002;1003;1004;1006;2004l\033[<u\033[>4m\033[?25h\033[m\n",
          stdout);
    fflush(stdout);
}
