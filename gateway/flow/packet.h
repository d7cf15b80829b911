/* Datagrams for a guest, from whatever address it sent its own to. */
#pragma once

#include "gateway/flow/flow.h"

#define MAX_DATAGRAM_SIZE 65507

struct datagram {
    size_t length;
    char data[];
};

/* Either may be lost, as any packet may. */
void packet_send_udp(const struct flow *flow, struct bytes payload);
/* Says that the flow's port is unreachable. */
void packet_send_refusal(const struct flow *flow);
