/*
 * Builds IP packets for the guest. They go through a raw socket, so that they appear to come from
 * the address that the guest sent to. Like any packet, they may be lost.
 */
#pragma once

#include "gateway/flow/flow.h"

#define MAX_DATAGRAM_SIZE 65507

struct datagram {
    size_t length;
    char data[];
};

/* Sends a UDP datagram from the flow's destination, in fragments if necessary. */
void packet_send_udp(const struct flow *flow, struct bytes payload);
/* Sends the ICMP error "port unreachable" for the flow's destination. */
void packet_send_port_unreachable(const struct flow *flow);
