#include "services/api/http/listener.h"

#include <netinet/in.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "common/network/local_domain.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/ca.h"
#include "lib/net/socket.h"
#include "lib/net/tls.h"
#include "lib/service/settings.h"
#include "services/api/http/server.h"

/* How long a TLS client may take to close its side after the server has closed. */
#define TLS_LINGER_TIMEOUT SECONDS(5)

#define LOCAL_NAMES "DNS:localhost,DNS:*." LOCAL_DOMAIN ",IP:127.0.0.1,IP:::1"
#define LOCAL_CONSTRAINTS \
    "critical,permitted;DNS:localhost,permitted;IP:127.0.0.0/255.0.0.0," \
    "permitted;IP:::1/ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"

static SSL_CTX *configured_context;
static int listener = -1;

/* Reloads the certificate if its file has changed, so that renewing it needs no restart. */
static int load_certificate(struct error *err)
{
    static struct timespec loaded;
    const char *chain = setting_text(SETTING_TLS_CERT), *key = setting_text(SETTING_TLS_KEY);
    struct stat status;

    if (stat(chain, &status) < 0)
        return fail_errno(err, "--tls-cert %s", chain);
    if (status.st_mtim.tv_sec == loaded.tv_sec && status.st_mtim.tv_nsec == loaded.tv_nsec &&
        configured_context)
        return 0;

    SSL_CTX *context = tls_context_new(TLS_server_method());
    if (SSL_CTX_use_certificate_chain_file(context, chain) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1) {
        SSL_CTX_free(context);
        return fail(err, EINVAL, "--tls-cert and --tls-key must be a chain and its key, in PEM: %s",
                    ERR_reason_error_string(ERR_get_error()) ?: "unreadable");
    }
    SSL_CTX_free(configured_context);
    configured_context = context;
    loaded = status.st_mtim;
    return 0;
}

static SSL *session_new(void)
{
    struct error err;

    if (!configured_context)
        return ca_session_new_for_names(LOCAL_NAMES);
    if (load_certificate(&err) < 0)
        log_warning("%s; still using the previous certificate", err.message);
    return check_allocation(SSL_new(configured_context));
}

/*
 * Relays the decrypted stream through a socket pair, so that the HTTP server can handle upgrades
 * and disconnects as on any other socket.
 */
static void terminate_tls(struct stream *peer, struct client *client)
{
    struct error err;
    int pair[2];

    if (tls_accept(peer, session_new(), &err) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0, pair) < 0)
        return;

    AUTO_STREAM struct stream *server = stream_new(pair[0]);
    http_add_connection(pair[1], client);
    stream_relay_with_linger(server, peer, TLS_LINGER_TIMEOUT);
}

/* A local connection has the same address at both ends, unless its client bound another. */
static bool is_from_this_host(int connection)
{
    /* This is large enough for either family, and the port has the same offset in both. */
    struct sockaddr_in6 peer = {0}, local = {0};

    getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)});
    getsockname(connection, (struct sockaddr *)&local, &(socklen_t){sizeof(local)});
    peer.sin6_port = local.sin6_port;
    return memcmp(&peer, &local, sizeof(peer)) == 0;
}

static void refuse_plain_http(struct stream *peer)
{
    static const char response[] = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n"
                                   "This port takes HTTPS.\n";
    struct error err;

    /* Closing with the request unread would reset the connection, and lose the response. */
    if (stream_read_more(peer, &err) == 0 &&
        stream_write(peer, response, sizeof(response) - 1, &err) == 0)
        stream_shutdown(peer);
}

/* These waits need no deadline, because connections.c shuts down a socket that times out. */
static void handle_connection(int connection, void *context UNUSED)
{
    AUTO_STREAM struct stream *peer = stream_new(connection);
    AUTO_CLIENT struct client *client = client_register(connection);
    uint8_t first;

    if (!client || fiber_wait_fd(connection, POLLIN, NO_DEADLINE) < 0 ||
        recv(connection, &first, 1, MSG_PEEK) != 1)
        return;
    if (first == SSL3_RT_HANDSHAKE) {
        terminate_tls(peer, client);
        client_forget_socket(client);
    } else if (configured_context && !is_from_this_host(connection)) {
        refuse_plain_http(peer);
    } else {
        http_add_connection(take_fd(&peer->fd), client);
    }
}

static void accept_connections(void *argument UNUSED)
{
    socket_serve(listener, handle_connection, NULL);
}

int listener_start(struct error *err)
{
    const char *host = setting_text(SETTING_LISTEN);
    int port = (int)setting_integer(SETTING_PORT);
    struct address address;

    TRY(ca_init(setting_required(SETTING_TICKET_KEY), "Berth loopback", LOCAL_CONSTRAINTS, err));
    if (!setting_text(SETTING_TLS_CERT) != !setting_text(SETTING_TLS_KEY))
        usage_error("give both --tls-cert and --tls-key, or neither");
    if (setting_text(SETTING_TLS_CERT))
        TRY(load_certificate(err));
    if (address_parse(&address, host, port, err) < 0 || socket_listen(&address, &listener, err) < 0)
        return fail_context(err, "%s, port %d", host, port);
    fiber_spawn(clients_run_timeouts, NULL);
    fiber_spawn(accept_connections, NULL);
    return 0;
}
