#include "gateway/transport/udp.h"

#include <netinet/in.h>
#include <string.h>

#include "gateway/dns/dns_server.h"
#include "gateway/flow/audit.h"
#include "gateway/flow/flow_table.h"
#include "gateway/flow/packet.h"
#include "gateway/upstream/upstream.h"
#include "lib/alloc.h"

#define MAX_QUEUED_DATAGRAMS 8 /* while a mapping is being set up */
#define MAPPING_IDLE_TIMEOUT SECONDS(30)

/* All fibers share this buffer, so none may wait while it uses the contents. */
static char scratch[MAX_DATAGRAM_SIZE];

static void send_upstream(struct flow *flow, const void *data, size_t length)
{
    flow->upstream->deadline = deadline_in(MAPPING_IDLE_TIMEOUT);
    if (send(flow->upstream->fd, data, length, 0) >= 0)
        flow_count_bytes(flow, flow->upstream, length);
}

/* Returns 0 once the mapping has been idle for long enough. */
static int forward(struct flow *flow, struct error *err)
{
    TRY(flow_route(flow, CONTENT_UDP, err));
    TRY(upstream_open_udp(flow, err));
    audit_begin(flow);
    for (size_t i = 0; i < flow->datagrams.count; i++) {
        const struct datagram *datagram = flow->datagrams.items[i];

        send_upstream(flow, datagram->data, datagram->length);
    }
    while (now_ms() < flow->upstream->deadline &&
           fiber_wait_fd(flow->upstream->fd, POLLIN, flow->upstream->deadline) != -ECANCELED) {
        ssize_t length = recv(flow->upstream->fd, scratch, sizeof(scratch), 0);

        if (length < 0 && errno != EAGAIN)
            return fail_errno(err, "receive");
        if (length < 0)
            continue;
        flow->upstream->deadline = deadline_in(MAPPING_IDLE_TIMEOUT);
        flow_count_bytes(flow, flow->guest, length);
        packet_send_udp(flow, (struct bytes){scratch, length});
    }
    return 0;
}

static void serve(struct flow *flow)
{
    struct error err;

    if (forward(flow, &err) == 0)
        return;
    audit_end(flow, &err);
    packet_send_port_unreachable(flow);
}

static struct flow *find_mapping(const struct flow *key)
{
    struct flow *flow;

    LIST_FOREACH (flow, &key->sandbox->flows, link)
        if (flow->kind == FLOW_UDP && flow->destination == key->destination &&
            flow->port == key->port && flow->guest_port == key->guest_port)
            break;
    return flow;
}

static void queue_datagram(struct flow *flow, size_t length)
{
    struct datagram *datagram = xmalloc(sizeof(*datagram) + length);

    datagram->length = length;
    memcpy(datagram->data, scratch, length);
    list_add(&flow->datagrams, datagram);
}

/* Handles the datagram of `length` bytes that is in `scratch`. */
static void dispatch(struct flow incoming, size_t length)
{
    struct flow *mapping = find_mapping(&incoming);

    if (!mapping) {
        incoming.kind = incoming.port == DNS_PORT ? FLOW_LOOKUP : FLOW_UDP;
        incoming.serve = incoming.port == DNS_PORT ? dns_serve_datagram : serve;
        queue_datagram(&incoming, length);
        flow_start(incoming);
    } else if (mapping->upstream && !mapping->canceled) {
        send_upstream(mapping, scratch, length);
    } else if (mapping->datagrams.count < MAX_QUEUED_DATAGRAMS) {
        queue_datagram(mapping, length);
    }
}

void udp_receive_loop(void *argument)
{
    struct sandbox *sandbox = argument;
    int listener = sandbox->sockets.fds[GUEST_SOCKET_UDP];

    setsockopt(listener, SOL_IP, IP_RECVORIGDSTADDR, &(int){1}, sizeof(int));
    while (fiber_wait_fd(listener, POLLIN, NO_DEADLINE) == 0) {
        struct sockaddr_in from, to;
        union {
            struct cmsghdr header;
            char space[CMSG_SPACE(sizeof(to))];
        } control;
        struct iovec part = {scratch, sizeof(scratch)};
        struct msghdr message = {.msg_name = &from,
                                 .msg_namelen = sizeof(from),
                                 .msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof(control)};
        ssize_t length = recvmsg(listener, &message, 0);

        if (length < 0 || !CMSG_FIRSTHDR(&message))
            continue;
        memcpy(&to, control.space + CMSG_LEN(0), sizeof(to));
        dispatch((struct flow){.sandbox = sandbox,
                               .destination = ntohl(to.sin_addr.s_addr),
                               .port = ntohs(to.sin_port),
                               .guest_port = ntohs(from.sin_port)},
                 length);
    }
}
