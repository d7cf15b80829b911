/* Answers one DNS question of a guest's, within its policy. */
#pragma once

#include <stdbool.h>

#include <ldns/ldns.h>

#include "gateway/flow/flow.h"

#define AUTO_PACKET AUTO(release_packet)

static inline void release_packet(ldns_pkt **packet)
{
    ldns_pkt_free(*packet);
}

/* Adds the answers to `reply`, and returns its response code. */
ldns_pkt_rcode dns_answer(struct flow *flow, const ldns_rr *question, ldns_pkt *reply);
