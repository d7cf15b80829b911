#include "common/security/data_path.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "common/security/ticket.h"
#include "lib/alloc.h"
#include "lib/net/socket.h"
#include "lib/net/tls.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define IDENTITY "berth"
#define KEY_LENGTH 64
/* These detect an unreachable peer on an idle connection after 30 seconds. */
#define KEEPALIVE_IDLE_SECONDS 10
#define KEEPALIVE_INTERVAL_SECONDS 5
#define KEEPALIVE_PROBES 4

/* During the handshake, the session's application data is the node's id. */
static unsigned copy_key(const SSL *session, uint8_t *key)
{
    memcpy(key, node_key_for_tls(SSL_get_app_data(session)).text, KEY_LENGTH);
    return KEY_LENGTH;
}

static unsigned on_client_psk(SSL *session, const char *hint UNUSED, char *identity,
                              unsigned identity_size, uint8_t *key, unsigned key_size UNUSED)
{
    text_format(identity, identity_size, IDENTITY);
    return copy_key(session, key);
}

static unsigned on_server_psk(SSL *session, const char *identity UNUSED, uint8_t *key,
                              unsigned key_size UNUSED)
{
    return copy_key(session, key);
}

/* There are no certificates, so a handshake can succeed only with the pre-shared key. */
static SSL *session_new(const char *node_id)
{
    static SSL_CTX *context;

    if (!context) {
        context = tls_context_new(TLS_method());
        SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
        SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
        SSL_CTX_set_num_tickets(context, 0);
        SSL_CTX_set_psk_client_callback(context, on_client_psk);
        SSL_CTX_set_psk_server_callback(context, on_server_psk);
    }

    SSL *session = check_allocation(SSL_new(context));
    SSL_set_app_data(session, node_id);
    return session;
}

static void enable_keepalive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){true}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
}

char *data_path_address(int listener)
{
    AUTO_FREE char *local = socket_local_address(listener);

    return xasprintf("%s@%s", setting_text(SETTING_NODE_ID), local);
}

int data_path_dial(const char *address, int64_t deadline, struct stream **stream, struct error *err)
{
    AUTO_FREE char *node_id = xstrdup(address);
    char *endpoint = node_id;
    struct address parsed;
    int fd;

    strsep(&endpoint, "@");
    TRY(address_parse(&parsed, endpoint ?: "", 0, err));
    TRY(socket_dial(&parsed, deadline, &fd, err));
    *stream = stream_new(fd);
    (*stream)->deadline = deadline;
    if (address_is_loopback(&parsed))
        return 0;
    enable_keepalive(fd);
    if (tls_connect(*stream, session_new(node_id), IDENTITY, err) < 0)
        return fail_context(err, "node %s, whose --node-key must come from the API's --ticket-key",
                            node_id);
    return 0;
}

int data_path_accept(struct stream *stream, struct error *err)
{
    struct address own = {.length = sizeof(own.storage)};

    if (getsockname(stream->fd, (struct sockaddr *)&own.storage, &own.length) < 0)
        return fail_errno(err, "accept");
    if (address_is_loopback(&own))
        return 0;
    enable_keepalive(stream->fd);
    return tls_accept(stream, session_new(setting_text(SETTING_NODE_ID)), err);
}
