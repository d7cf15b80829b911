#include "services/api/http/connections.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>

#include "lib/alloc.h"
#include "lib/service/settings.h"

/* With TLS, a WebSocket and a link to a guest. */
#define DESCRIPTORS_PER_CLIENT 6
#define MIN_BYTES_PER_SECOND KIB(16)
/* A timeout is this many rounds of the watch, or of TCP's probes. */
#define ROUNDS 12
/* A peer that is there, even one that reads nothing, answers one of so many tries. */
#define UNANSWERED_TRIES 3

struct client {
    TAILQ_ENTRY(client) among_all, among_awaited;
    int socket, references;
    struct peer peer;
    bool is_counted;
    int64_t due_us; /* 0 unless it is awaited */
    struct fiber *servant;
};

static TAILQ_HEAD(, client) all = TAILQ_HEAD_INITIALIZER(all);
/* The one that has been for longest comes first. */
static TAILQ_HEAD(, client) awaited = TAILQ_HEAD_INITIALIZER(awaited);
static int64_t count;

static int64_t timeout_ms(void)
{
    static int64_t timeout;

    return timeout ?: (timeout = setting_milliseconds(SETTING_CLIENT_TIMEOUT));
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
    if (client->due_us)
        TAILQ_REMOVE(&awaited, client, among_awaited);
    client->due_us = 0;
}

void client_start_timeout(struct client *client)
{
    client_stop_timeout(client);
    if (!client->is_counted)
        return;
    client->due_us = now_us() + timeout_ms() * 1000;
    TAILQ_INSERT_TAIL(&awaited, client, among_awaited);
}

void client_extend_timeout(struct client *client, size_t bytes)
{
    if (client->due_us)
        client->due_us += (int64_t)bytes * 1000000 / MIN_BYTES_PER_SECOND;
}

void client_set_handler(struct client *client, struct fiber *servant)
{
    client->servant = servant;
}

static void stop_counting(struct client *client)
{
    client_stop_timeout(client);
    if (!client->is_counted)
        return;
    client->is_counted = false;
    TAILQ_REMOVE(&all, client, among_all);
    count--;
}

/* Whoever holds the socket finds it at its end, and closes it. */
static void cut(struct client *client)
{
    stop_counting(client);
    shutdown(client->socket, SHUT_RDWR);
    fiber_cancel(client->servant);
}

static bool has_gone(const struct client *client)
{
    struct tcp_info tcp;

    if (getsockopt(client->socket, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof(tcp)}) < 0)
        return false;
    return tcp.tcpi_state == TCP_CLOSE ||
           (tcp.tcpi_last_ack_recv > timeout_ms() &&
            MAX(tcp.tcpi_retransmits, tcp.tcpi_probes) >= UNANSWERED_TRIES);
}

void clients_run_timeouts(void *argument UNUSED)
{
    while (fiber_sleep(timeout_ms() / ROUNDS + 1) == 0) {
        int64_t now = now_us();

        for (struct client *client = TAILQ_FIRST(&all), *next; client; client = next) {
            next = TAILQ_NEXT(client, among_all);
            if (client->due_us ? now > client->due_us : has_gone(client))
                cut(client);
        }
    }
}

static void set_tcp_option(int socket, int option, int64_t value)
{
    setsockopt(socket, IPPROTO_TCP, option, &(int){(int)MAX(MIN(value, INT32_MAX), 1)},
               sizeof(int));
}

/*
 * TCP's own timeout cannot tell a peer that reads nothing from one that has gone. So it is set for
 * the first, and has_gone finds the second sooner by the probes that go unanswered.
 */
static void keep_in_touch(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){true}, sizeof(int));
    set_tcp_option(socket, TCP_KEEPIDLE, timeout_ms() / SECONDS(2));
    set_tcp_option(socket, TCP_KEEPINTVL, timeout_ms() / SECONDS(ROUNDS));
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
    if (count >= clients_maximum()) {
        if (TAILQ_EMPTY(&awaited))
            return NULL;
        cut(TAILQ_FIRST(&awaited));
    }

    struct client *client = NEW(struct client);
    *client = (struct client){
        .socket = socket, .peer = peer_of(socket), .references = 1, .is_counted = true};
    TAILQ_INSERT_TAIL(&all, client, among_all);
    count++;
    keep_in_touch(socket);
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
