#include "guest/agent/server.h"

#include <arpa/inet.h>

#include "guest/agent/call.h"
#include "guest/agent/files/import.h"
#include "guest/agent/files/operations.h"
#include "guest/agent/files/transfer.h"
#include "guest/agent/files/watch.h"
#include "guest/agent/process/freeze.h"
#include "guest/agent/process/requests.h"
#include "guest/agent/system/ports.h"
#include "guest/agent/system/refresh.h"
#include "guest/agent/system/usage.h"
#include "guest/agent/trust/trust.h"
#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "schemas/guest.h"

static int serve_hello(struct call *call, struct error *err)
{
    return frame_send(call->stream, MESSAGE(greeting, .protocol = GUEST_PROTOCOL), err);
}

static const struct {
    const struct record_type *(*request)(void);
    int (*serve)(struct call *call, struct error *err);
} handlers[] = {
    {hello_type, serve_hello},
    {refresh_type, serve_refresh},
    {flush_type, serve_flush},
    {freeze_type, serve_freeze},
    {trust_type, serve_trust},
    {process_start_type, serve_process_start},
    {process_attach_type, serve_process_attach},
    {process_query_type, serve_process_query},
    {process_signal_type, serve_process_signal},
    {process_input_type, serve_process_input},
    {process_resize_type, serve_process_resize},
    {file_stat_type, serve_file_stat},
    {file_list_type, serve_file_list},
    {file_read_type, serve_file_read},
    {file_write_type, serve_file_write},
    {file_write_batch_type, serve_file_write_batch},
    {file_mkdir_type, serve_file_mkdir},
    {file_remove_type, serve_file_remove},
    {file_rename_type, serve_file_rename},
    {file_watch_type, serve_file_watch},
    {watch_collect_type, serve_watch_collect},
    {usage_query_type, serve_usage_query},
    {port_connect_type, serve_port_connect},
    {file_import_type, serve_file_import},
};

static int listener = -1;

static int dispatch(struct call *call, struct error *err)
{
    const struct record_type *type = record_type_of(call->request);

    for (size_t i = 0; i < COUNT(handlers); i++)
        if (handlers[i].request() == type)
            return handlers[i].serve(call, err);
    return fail(err, ENOSYS, "%s is not a request", type->name);
}

/* Serves one request. Fails only if the connection can no longer be used. */
static int serve_one(struct stream *stream, struct error *err)
{
    AUTO_RECORD void *request = NULL;
    int result = frame_receive(stream, &request, err);
    struct call call = {stream, request};

    if (result < 0 && result != -ENOSYS)
        return result;
    if (result == 0 && dispatch(&call, err) == 0)
        return 0;
    return frame_send(
        stream,
        MESSAGE(failure, .code = err->code, .message = err->message, .field = call.error_field),
        err);
}

/* The agent runs requests as root for anyone who connects, so programs in the guest are refused. */
static bool is_from_host(int connection)
{
    struct sockaddr_in peer = {0};

    return getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.sin_addr.s_addr == inet_addr(HOST_ADDRESS);
}

static void serve_connection(int connection, void *context UNUSED)
{
    AUTO_STREAM struct stream *stream = stream_new(connection);
    struct error err;

    if (!is_from_host(connection))
        return;
    while (serve_one(stream, &err) == 0)
        continue;
}

static void accept_connections(void *argument UNUSED)
{
    socket_serve(listener, serve_connection, NULL);
}

int server_start(struct error *err)
{
    struct address address;

    TRY(address_parse(&address, GUEST_ADDRESS, AGENT_PORT, err));
    TRY(socket_listen(&address, &listener, err));
    fiber_spawn(accept_connections, NULL);
    return 0;
}
