/*
 * A flow is one TCP connection, UDP mapping or DNS lookup of a guest's. This module checks a flow
 * against the policy and counts its bytes. flow_table.h starts and cancels flows.
 */
#pragma once

#include "gateway/dns/resolver.h"
#include "gateway/policy/decide.h"
#include "gateway/sandbox/sandbox.h"
#include "lib/net/stream.h"

struct flow {
    LIST_ENTRY(flow) link;
    struct sandbox *sandbox;
    enum flow_kind kind;
    void (*serve)(struct flow *flow); /* runs in `fiber`; the flow ends when it returns */
    struct fiber *fiber;

    uint32_t destination; /* the address that the guest used, which may be synthetic */
    int port, guest_port;
    struct stream *guest, *upstream;
    struct list datagrams; /* of struct datagram, queued to be sent or answered */

    struct flow_facts facts;              /* filled in as the gateway learns them */
    struct verdict verdict;               /* the latest decision */
    struct resolved_addresses candidates; /* the real addresses of `destination` */
    bool canceled;
    bool offers_http2;         /* in the guest's ClientHello */
    bool upstream_is_verified; /* upstream_start_tls has succeeded on this connection */
    bool proxy_failed;         /* an upstream proxy is why there is no connection */
    bool counts_twice;         /* see flow_add_fibers */
    bool response_started;     /* it is too late to send the guest an error response */

    /* For the audit log. */
    struct id decision_id; /* of the "allow" record, if one was published */
    int64_t decided_us, bytes_sent, bytes_received;
    char *allowed_by, *credential_rule;
    bool audit_ended;
};

/* Each function that checks the policy updates `verdict`, and fails with -EACCES on a denial. */

/* Checks the flow's current facts against the policy. */
int flow_check_policy(struct flow *flow, struct error *err) MUST_CHECK;
/*
 * Sets the candidates to the real addresses of the flow's name, which the policy must have allowed.
 * Fails as resolver_lookup does, unless an upstream proxy will look the name up itself.
 */
int flow_resolve(struct flow *flow, struct error *err) MUST_CHECK;
/* Finds the name and the real addresses behind `destination`, and selects the first allowed one. */
int flow_route(struct flow *flow, enum content content, struct error *err) MUST_CHECK;
/* Makes one of the candidates the flow's address, and checks the policy. */
int flow_select_address(struct flow *flow, int candidate, struct error *err) MUST_CHECK;
/* Denies the flow for a reason other than the policy's rules. Always returns -EACCES. */
int flow_deny(struct flow *flow, const char *reason, struct error *err);
/* Fills in the error for a flow that has been canceled. Always returns -ECANCELED. */
int flow_fail_canceled(struct error *err);

/* Counts bytes that were sent to `to`, which is the flow's `guest` or `upstream`. */
void flow_count_bytes(struct flow *flow, const struct stream *to, size_t length);
/* Writes to `to`, and counts the bytes. */
int flow_write(struct flow *flow, struct stream *to, struct bytes data, struct error *err)
    MUST_CHECK;
/* Makes both connections end with a reset, so that no peer takes partial data for complete. */
void flow_reset_on_close(struct flow *flow);
