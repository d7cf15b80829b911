/* The gateway's state for one VM: its policy, its sockets and its flows. */
#pragma once

#include <sys/queue.h>

#include "common/network/policy.h"
#include "gateway/sandbox/rate_limit.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/map.h"
#include "lib/net/socket.h"
#include "schemas/codec/record.h"

enum flow_kind { FLOW_TCP, FLOW_UDP, FLOW_LOOKUP, FLOW_KIND_COUNT };

/* The sockets in the VM's network namespace, in the order in which keeper_divert passes them. */
enum guest_socket {
    GUEST_SOCKET_TCP,
    GUEST_SOCKET_UDP,
    GUEST_SOCKET_RAW,
    GUEST_SOCKET_LINK,
    GUEST_SOCKET_COUNT,
};

/* A sandbox outlives its flows, so they can keep a pointer to it. */
struct sandbox {
    struct id id, org_id;
    int64_t revision;
    int64_t listed_at;        /* when the node last said that it has the VM */
    int64_t lease_expires_at; /* all traffic is denied from then on, unless the node renews it */

    /* Not NULL while there are sockets or flows. It may be replaced whenever a fiber waits. */
    struct policy *policy;
    struct passed_fds sockets; /* indexed by enum guest_socket */
    struct fiber *tcp_acceptor, *udp_receiver;

    LIST_HEAD(, flow) flows;
    int flow_counts[FLOW_KIND_COUNT];
    int canceled_count; /* flows that have been canceled and have not ended yet */
    struct condition flow_ended;
    int stream_count;      /* of HTTP/2 */
    int64_t window_growth; /* what those streams' windows have gained, in all */
    size_t decoder_memory; /* in use for decompressing responses */
    struct network_totals totals;
    struct rate_limit allow_record_limit, deny_record_limit;

    struct map names; /* see synthetic_names.h */
    struct rate_limit name_event_limit;
    struct map credentials; /* of struct credential, by id */
    struct condition credential_arrived;
};
