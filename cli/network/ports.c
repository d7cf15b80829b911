/* `berth forward` and `berth expose`: reach a port in a sandbox by a local port or by a URL. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/session_socket.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "lib/net/websocket_tunnel.h"

struct forward {
    struct id sandbox_id;
    int64_t port;
    int listener;
    json_t *session;
};

static int64_t port_operand(const char *text, int64_t minimum)
{
    int64_t port;

    if (!text_to_integer(text, minimum, UINT16_MAX, &port))
        usage_error("'%s' is not a port", text);
    return port;
}

static int open_session(struct forward *forward, struct error *err)
{
    return client_call(
        (struct api_request){
            "POST", API_PATH("/sandboxes/%s/port-sessions", forward->sandbox_id.text),
            json_pack("{s:I,s:s}", "port", (json_int_t)forward->port, "protocol", "tcp"),
            .reply = &forward->session},
        err);
}

static int attach(struct forward *forward, struct session_socket *session_socket, struct error *err)
{
    json_auto_t *session = json_incref(forward->session);

    session_socket_done(session_socket);
    return session_socket_open(session_socket, session, "?half_close=true", err);
}

static void forward_connection(int connection, void *forward)
{
    AUTO_STREAM struct stream *local = stream_new(connection);
    AUTO_SESSION_SOCKET struct session_socket session_socket = {0};
    struct error err;

    /* A session's token expires while it is unused, so a failure is retried with a new session. */
    if (attach(forward, &session_socket, &err) < 0 &&
        (open_session(forward, &err) < 0 || attach(forward, &session_socket, &err) < 0)) {
        AUTO_FREE char *message = text_printable(err.message);

        fprintf(stderr, "berth: %s\n", message);
    } else if (websocket_tunnel(session_socket.socket, local, true, &err) < 0) {
        /*
         * Reset the connection, so that the local program can tell that the stream was cut short.
         */
        setsockopt(connection, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    }
}

static void serve(void *argument)
{
    struct forward *forward = argument;

    socket_serve(forward->listener, forward_connection, forward);
}

int command_forward(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth forward [OPTIONS] SANDBOX [LOCAL:]PORT",
        "Forwards a port on 127.0.0.1 to a port in a sandbox, until it is interrupted.\n"
        "If LOCAL is 0, any free port is used.",
        .min_operands = 2, .max_operands = 2};
    const char *const *operands = command_parse(invocation, &usage, NULL);
    AUTO_FREE char *local = xstrndup(operands[1], strcspn(operands[1], ":"));
    struct forward forward = {
        .port = port_operand(text_after(strchr(operands[1], ':'), ":") ?: local, 1)};
    struct address address;

    TRY(address_parse(&address, "127.0.0.1", (int)port_operand(local, 0), err));
    TRY(sandbox_resolve(operands[0], &forward.sandbox_id, err));
    TRY(open_session(&forward, err));
    if (socket_listen(&address, &forward.listener, err) < 0)
        return fail(err, err->code, "local port %s: %s; choose another, as in 0:%ld", local,
                    err->message, forward.port);
    printf("Forwarding 127.0.0.1:%d to port %ld of %s\n", socket_port(forward.listener),
           forward.port, forward.sandbox_id.text);
    fflush(stdout);
    fiber_spawn(serve, &forward);
    loop_run();
    return 0;
}

int command_expose(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {{"PORT", "port"},
                                            {"STATE", "desired_state"},
                                            {"VISIBILITY", "visibility"},
                                            {"URL", "url"},
                                            {0}};
    bool is_public = false, closing = false, as_json = false;
    const struct usage usage = {
        "berth expose [OPTIONS] SANDBOX [PORT]",
        "Gives a sandbox's HTTP port a URL, and prints it. Without PORT, lists the exposed ports.",
        .min_operands = 1, .max_operands = 2};
    const struct option_row options[] = {
        {"public", .flag = &is_public, .help = "Allow anyone who knows the URL, without a key"},
        {"close", .flag = &closing, .help = "Close the port instead, and end its connections"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *reply = NULL;
    struct id id;

    if (is_public && closing)
        usage_error("give either --public or --close");
    if ((is_public || closing) && !operands[1])
        usage_error("--%s needs a port; usage: %s", closing ? "close" : "public", usage.synopsis);
    TRY(sandbox_resolve(operands[0], &id, err));
    if (!operands[1]) {
        TRY(client_call(
            (struct api_request){"GET", API_PATH("/sandboxes/%s/ports", id.text), .reply = &reply},
            err));
        table_print(columns, json_object_get(reply, "exposures"), as_json);
        return 0;
    }
    TRY(client_call(
        (struct api_request){"POST",
                             API_PATH("/sandboxes/%s/ports/%ld/%s", id.text,
                                      port_operand(operands[1], 1), closing ? "close" : "open"),
                             json_pack("{s:s}", "visibility", is_public ? "public" : "private"),
                             .reply = &reply},
        err));

    const json_t *exposure = json_object_get(reply, "exposure");
    if (as_json)
        print_json(exposure);
    else if (!closing)
        puts(json_get_text(exposure, "url") ?: "");
    return 0;
}
