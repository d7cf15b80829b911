#include "gateway/transport/udp.h"

#include <netinet/in.h>
#include <string.h>

#include "gateway/dns/dns_server.h"
#include "gateway/flow/audit.h"
#include "gateway/flow/packet.h"
#include "gateway/flow/upstream.h"
#include "lib/alloc.h"

#define MAX_WAITING 8 /* datagrams, while a mapping is made */
#define MAPPING_IDLE_TIMEOUT SECONDS(30)

/* Nothing waits while it is in use. */
static char scratch[MAX_DATAGRAM_SIZE];

static void send_out(struct flow *flow, const void *data, size_t length)
{
    flow->origin->deadline = deadline_in(MAPPING_IDLE_TIMEOUT);
    if (send(flow->origin->fd, data, length, 0) >= 0)
        flow_count(flow, flow->origin, length);
}

/* Returns 0 once the mapping has been idle for long enough. */
static int carry(struct flow *flow, struct error *err)
{
    TRY(flow_route(flow, CONTENT_UDP, err));
    TRY(origin_open_datagrams(flow, err));
    audit_begin(flow);
    for (size_t i = 0; i < flow->datagrams.count; i++) {
        const struct datagram *datagram = flow->datagrams.items[i];

        send_out(flow, datagram->data, datagram->length);
    }
    while (now_ms() < flow->origin->deadline &&
           fiber_wait_fd(flow->origin->fd, POLLIN, flow->origin->deadline) != -ECANCELED) {
        ssize_t length = recv(flow->origin->fd, scratch, sizeof(scratch), 0);

        if (length < 0 && errno != EAGAIN)
            return fail_errno(err, "receive");
        if (length < 0)
            continue;
        flow->origin->deadline = deadline_in(MAPPING_IDLE_TIMEOUT);
        flow_count(flow, flow->guest, length);
        packet_send_udp(flow, (struct bytes){scratch, length});
    }
    return 0;
}

static void serve(struct flow *flow)
{
    struct error err;

    if (carry(flow, &err) == 0)
        return;
    audit_end(flow, &err);
    packet_send_refusal(flow);
}

static struct flow *find_mapping(const struct flow *like)
{
    struct flow *flow;

    LIST_FOREACH (flow, &like->sandbox->flows, link)
        if (flow->kind == FLOW_UDP && flow->destination == like->destination &&
            flow->port == like->port && flow->guest_port == like->guest_port)
            break;
    return flow;
}

static void keep(struct flow *flow, size_t length)
{
    struct datagram *datagram = xmalloc(sizeof(*datagram) + length);

    datagram->length = length;
    memcpy(datagram->data, scratch, length);
    list_add(&flow->datagrams, datagram);
}

static void dispatch(struct flow arrival, size_t length)
{
    struct flow *mapping = find_mapping(&arrival);

    if (!mapping) {
        arrival.kind = arrival.port == DNS_PORT ? FLOW_LOOKUP : FLOW_UDP;
        arrival.serve = arrival.port == DNS_PORT ? dns_serve_datagram : serve;
        keep(&arrival, length);
        flow_start(arrival);
    } else if (mapping->origin && !mapping->cut) {
        send_out(mapping, scratch, length);
    } else if (mapping->datagrams.count < MAX_WAITING) {
        keep(mapping, length);
    }
}

void udp_receive_all(void *sandbox)
{
    int door = ((struct sandbox *)sandbox)->doors.fds[DOOR_UDP];

    setsockopt(door, SOL_IP, IP_RECVORIGDSTADDR, &(int){1}, sizeof(int));
    while (fiber_wait_fd(door, POLLIN, NO_DEADLINE) == 0) {
        struct sockaddr_in from, to;
        union {
            struct cmsghdr header;
            char space[CMSG_SPACE(sizeof(to))];
        } control;
        struct iovec part = {scratch, sizeof(scratch)};
        struct msghdr message = {&from, sizeof(from), &part, 1, &control, sizeof(control)};
        ssize_t length = recvmsg(door, &message, 0);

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
