#include "services/api/http/connections.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>

#include "lib/alloc.h"
#include "lib/service/settings.h"

/* The worst case is a WebSocket over TLS, with a connection to a guest. */
#define DESCRIPTORS_PER_CLIENT 6
#define MIN_BYTES_PER_SECOND KIB(16)
/* How often deadlines are checked, and TCP keepalive probes sent, during one timeout. */
#define CHECKS_PER_TIMEOUT 12
/* A live peer, even one that reads nothing, answers at least one of this many probes. */
#define UNANSWERED_PROBE_THRESHOLD 3

struct client {
    TAILQ_ENTRY(client) all_entry, waiting_entry;
    int socket, references;
    struct peer peer;
    bool is_counted;
    int64_t deadline_us; /* 0 while the timeout is not running */
    struct fiber *handler;
};

static TAILQ_HEAD(, client) all_clients = TAILQ_HEAD_INITIALIZER(all_clients);
/* The clients whose timeout is running, in the order in which it was started. */
static TAILQ_HEAD(, client) waiting_clients = TAILQ_HEAD_INITIALIZER(waiting_clients);
static int64_t client_count;

static int64_t timeout_ms(void)
{
    static int64_t timeout;

    if (!timeout)
        timeout = setting_milliseconds(SETTING_CLIENT_TIMEOUT);
    return timeout;
}

int64_t clients_maximum(void)
{
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    return MIN(setting_integer(SETTING_API_CONNECTIONS),
               (int64_t)(descriptors.rlim_cur / DESCRIPTORS_PER_CLIENT));
}

void client_stop_timeout(struct client *client)
{
    if (client->deadline_us)
        TAILQ_REMOVE(&waiting_clients, client, waiting_entry);
    client->deadline_us = 0;
}

void client_start_timeout(struct client *client)
{
    client_stop_timeout(client);
    if (!client->is_counted)
        return;
    client->deadline_us = now_us() + timeout_ms() * 1000;
    TAILQ_INSERT_TAIL(&waiting_clients, client, waiting_entry);
}

void client_extend_timeout(struct client *client, size_t bytes)
{
    if (client->deadline_us)
        client->deadline_us += (int64_t)bytes * 1000000 / MIN_BYTES_PER_SECOND;
}

void client_set_handler(struct client *client, struct fiber *handler)
{
    client->handler = handler;
}

static void stop_counting(struct client *client)
{
    client_stop_timeout(client);
    if (!client->is_counted)
        return;
    client->is_counted = false;
    TAILQ_REMOVE(&all_clients, client, all_entry);
    client_count--;
}

/* The socket's owner then reads the end of the stream, and closes it. */
static void disconnect(struct client *client)
{
    stop_counting(client);
    shutdown(client->socket, SHUT_RDWR);
    fiber_cancel(client->handler);
}

static bool is_unreachable(const struct client *client)
{
    struct tcp_info tcp;

    if (getsockopt(client->socket, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof(tcp)}) < 0)
        return false;
    return tcp.tcpi_state == TCP_CLOSE ||
           (tcp.tcpi_last_ack_recv > timeout_ms() &&
            MAX(tcp.tcpi_retransmits, tcp.tcpi_probes) >= UNANSWERED_PROBE_THRESHOLD);
}

void clients_run_timeouts(void *argument UNUSED)
{
    while (fiber_sleep(timeout_ms() / CHECKS_PER_TIMEOUT + 1) == 0) {
        int64_t now = now_us();

        for (struct client *client = TAILQ_FIRST(&all_clients), *next; client; client = next) {
            next = TAILQ_NEXT(client, all_entry);
            if (client->deadline_us ? now > client->deadline_us : is_unreachable(client))
                disconnect(client);
        }
    }
}

static void set_tcp_option(int socket, int option, int64_t value)
{
    setsockopt(socket, IPPROTO_TCP, option, &(int){(int)MAX(MIN(value, INT32_MAX), 1)},
               sizeof(int));
}

/*
 * TCP_USER_TIMEOUT cannot distinguish a peer that reads nothing from one that is unreachable. It is
 * set to the long timeout for the first case, and is_unreachable detects the second sooner.
 */
static void enable_keepalive(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){true}, sizeof(int));
    set_tcp_option(socket, TCP_KEEPIDLE, timeout_ms() / SECONDS(2));
    set_tcp_option(socket, TCP_KEEPINTVL, timeout_ms() / SECONDS(CHECKS_PER_TIMEOUT));
    set_tcp_option(socket, TCP_USER_TIMEOUT, setting_milliseconds(SETTING_STALL_TIMEOUT));
}

static struct peer peer_of(int socket)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};
    struct in6_addr *v6 = &address.v6.sin6_addr;
    struct peer peer = {""};

    getpeername(socket, &address.any, &(socklen_t){sizeof(address)});
    if (address.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address.v4.sin_addr, peer.text, sizeof(peer.text));
    if (address.any.sa_family != AF_INET6)
        return peer;
    if (!IN6_IS_ADDR_V4MAPPED(v6))
        memset(v6->s6_addr + sizeof(*v6) / 2, 0, sizeof(*v6) / 2);
    inet_ntop(AF_INET6, v6, peer.text, sizeof(peer.text));
    return peer;
}

struct peer client_peer(const struct client *client)
{
    return client->peer;
}

struct client *client_register(int socket)
{
    if (client_count >= clients_maximum()) {
        if (TAILQ_EMPTY(&waiting_clients))
            return NULL;
        disconnect(TAILQ_FIRST(&waiting_clients));
    }

    struct client *client = NEW(struct client);
    *client = (struct client){
        .socket = socket, .peer = peer_of(socket), .references = 1, .is_counted = true};
    TAILQ_INSERT_TAIL(&all_clients, client, all_entry);
    client_count++;
    enable_keepalive(socket);
    client_start_timeout(client);
    return client;
}

struct client *client_add_reference(struct client *client)
{
    client->references++;
    return client;
}

void client_forget_socket(struct client *client)
{
    client->socket = -1;
}

void release_client(struct client **reference)
{
    struct client *client = TAKE(*reference);

    if (!client || --client->references > 0)
        return;
    stop_counting(client);
    free(client);
}
