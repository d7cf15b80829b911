/* A flow is a TCP connection, a UDP mapping or a look-up, with a fiber and a verdict of its own. */
#pragma once

#include "gateway/dns/resolver.h"
#include "gateway/policy/decide.h"
#include "gateway/sandbox/sandbox.h"
#include "lib/net/stream.h"

struct flow {
    LIST_ENTRY(flow) link;
    struct sandbox *sandbox;
    enum flow_kind kind;
    void (*serve)(struct flow *flow);
    struct fiber *fiber;

    uint32_t destination; /* as the guest has it, so perhaps synthetic */
    int port, guest_port;
    struct stream *guest, *origin;
    struct list datagrams; /* of struct datagram: those that wait to be sent or answered */

    struct question question; /* all that is known so far */
    struct verdict verdict;
    struct addresses candidates;
    bool cut;
    bool answering; /* the guest has part of an answer, so a refusal cannot follow */

    /* For the audit. */
    struct id decision_id; /* of the allowance, if that was published */
    int64_t decided_us, bytes_sent, bytes_received;
    char *allowed_by, *credential_rule;
    bool recorded;
};

/*
 * Takes what `model` holds, and serves a copy of it in a new fiber. Past the sandbox's cap for its
 * kind, or the node's, the flow is denied at once.
 */
void flow_start(struct flow model);

/* Puts `question` to the policy. A denial is -EACCES, here and in all that calls this. */
int flow_judge(struct flow *flow, struct error *err) MUST_CHECK;
/* A denial that is not the policy's. */
int flow_deny(struct flow *flow, const char *reason, struct error *err);
/* Finds the name and the real addresses behind `destination`, and judges the flow as `content`. */
int flow_route(struct flow *flow, enum content content, struct error *err) MUST_CHECK;
/* Judges the flow with one of its candidates for its address. */
int flow_aim(struct flow *flow, int candidate, struct error *err) MUST_CHECK;

/* Adds to the bytes that have gone to `to`, which is `guest` or `origin`. */
void flow_count(struct flow *flow, const struct stream *to, size_t length);
int flow_write(struct flow *flow, struct stream *to, struct bytes data, struct error *err)
    MUST_CHECK;
/* Has the connections reset when they close, so that neither end takes a part for the whole. */
void flow_abort(struct flow *flow);

/* Both return once the flows have ended: those that the policy now denies, or all. */
void flows_reconsider(struct sandbox *sandbox);
void flows_end(struct sandbox *sandbox);
