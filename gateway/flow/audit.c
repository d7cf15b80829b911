#include "gateway/flow/audit.h"

#include "bus/bus.h"
#include "lib/alloc.h"

static const char *protocol_name(const struct flow *flow)
{
    if (flow->kind != FLOW_TCP)
        return flow->kind == FLOW_UDP ? "udp" : "dns";
    switch (flow->facts.content) {
    case CONTENT_HTTP:
        return "http";
    case CONTENT_TLS:
        return "tls";
    case CONTENT_HTTPS:
        return "https";
    default:
        return "tcp";
    }
}

static void publish(const struct flow *flow, struct egress_decision decision)
{
    const struct sandbox *sandbox = flow->sandbox;
    struct ipv4_text address = ipv4_format(flow->destination);

    decision.sandbox_id = sandbox->id.text;
    decision.protocol = protocol_name(flow);
    decision.host = *flow->facts.name.text ? flow->facts.name.text : address.text;
    decision.port = flow->kind == FLOW_LOOKUP ? 0 : flow->port;
    bus_publish((struct publication){EGRESS_DECIDED,
                                     sandbox->id.text,
                                     {.org_id = sandbox->org_id.text},
                                     .body = MESSAGE_OF(egress_decision, &decision)});
}

/* Returns how many records the rate limit has dropped since the last call. */
static int64_t take_skipped(struct rate_limit *limit)
{
    int64_t skipped = limit->refused;

    limit->refused = 0;
    return skipped;
}

static void publish_allowed(const struct flow *flow, const char *error, int64_t skipped,
                            bool repeated)
{
    publish(flow, (struct egress_decision){.decision_id = flow->decision_id.text,
                                           .time_us = flow->decided_us,
                                           .verdict = "allow",
                                           .rule = flow->allowed_by,
                                           .credential_rule = flow->credential_rule,
                                           .error = error,
                                           .bytes_sent = flow->bytes_sent,
                                           .bytes_received = flow->bytes_received,
                                           .skipped = skipped,
                                           .is_open = !flow->audit_ended,
                                           .repeated = repeated});
}

/* Returns true if the flow had no "allow" record yet, and the rate limit permits one. */
static bool start_allowed_record(struct flow *flow)
{
    if (flow->allowed_by)
        return false;
    flow->allowed_by = xstrdup(flow->verdict.rule);
    flow->decided_us = wall_us();
    if (rate_limit_take(&flow->sandbox->allow_record_limit))
        flow->decision_id = id_new("egr_");
    return *flow->decision_id.text;
}

void audit_begin(struct flow *flow)
{
    if (start_allowed_record(flow))
        publish_allowed(flow, NULL, take_skipped(&flow->sandbox->allow_record_limit), false);
}

void audit_denial(struct flow *flow)
{
    struct sandbox *sandbox = flow->sandbox;

    if (!rate_limit_take(&sandbox->deny_record_limit))
        return;
    sandbox->totals.last_denial_us = wall_us();
    publish(flow, (struct egress_decision){.decision_id = id_new("egr_").text,
                                           .time_us = sandbox->totals.last_denial_us,
                                           .verdict = "deny",
                                           .rule = flow->verdict.rule,
                                           .skipped = take_skipped(&sandbox->deny_record_limit)});
}

void audit_end(struct flow *flow, const struct error *failure)
{
    struct sandbox *sandbox = flow->sandbox;
    bool allowed = flow->verdict.allowed;

    if (flow->audit_ended || !*flow->verdict.rule)
        return;
    flow->audit_ended = true;

    bool is_first_event = allowed && start_allowed_record(flow);
    int64_t skipped = is_first_event ? take_skipped(&sandbox->allow_record_limit) : 0;
    if (*flow->decision_id.text)
        publish_allowed(flow, allowed && failure ? failure->message : NULL, skipped,
                        !is_first_event);
    if (allowed)
        return;
    sandbox->totals.tcp_denied_connections += flow->kind == FLOW_TCP;
    audit_denial(flow);
}

void audit_next(struct flow *flow)
{
    audit_end(flow, NULL);
    free(TAKE(flow->allowed_by));
    flow->decision_id = id_copy(NULL);
    flow->verdict = (struct verdict){0};
    flow->audit_ended = false;
}
