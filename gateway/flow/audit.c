#include "gateway/flow/audit.h"

#include "bus/bus.h"
#include "lib/alloc.h"

static const char *protocol_of(const struct flow *flow)
{
    if (flow->kind != FLOW_TCP)
        return flow->kind == FLOW_UDP ? "udp" : "dns";
    switch (flow->question.content) {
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
    decision.protocol = protocol_of(flow);
    decision.host = *flow->question.name.text ? flow->question.name.text : address.text;
    decision.port = flow->kind == FLOW_LOOKUP ? 0 : flow->port;
    bus_publish((struct publication){EGRESS_DECIDED,
                                     sandbox->id.text,
                                     {.org_id = sandbox->org_id.text},
                                     MESSAGE_OF(egress_decision, &decision)});
}

static int64_t take_skipped(struct allowance *allowance)
{
    int64_t skipped = allowance->refused;

    allowance->refused = 0;
    return skipped;
}

static void publish_allowance(const struct flow *flow, const char *error, int64_t skipped,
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
                                           .is_open = !flow->recorded,
                                           .repeated = repeated});
}

/* Returns whether this is news, and within the limit. */
static bool note_allowance(struct flow *flow)
{
    if (flow->allowed_by)
        return false;
    flow->allowed_by = xstrdup(flow->verdict.rule);
    flow->decided_us = wall_us();
    if (allowance_take(&flow->sandbox->audit_allowed))
        flow->decision_id = id_new("egr_");
    return *flow->decision_id.text;
}

void audit_begin(struct flow *flow)
{
    if (note_allowance(flow))
        publish_allowance(flow, NULL, take_skipped(&flow->sandbox->audit_allowed), false);
}

void audit_end(struct flow *flow, const struct error *failure)
{
    struct sandbox *sandbox = flow->sandbox;
    bool allowed = flow->verdict.allowed;

    if (flow->recorded || !*flow->verdict.rule)
        return;
    flow->recorded = true;

    bool is_news = allowed && note_allowance(flow);
    int64_t skipped = is_news ? take_skipped(&sandbox->audit_allowed) : 0;
    if (*flow->decision_id.text)
        publish_allowance(flow, allowed && failure ? failure->message : NULL, skipped, !is_news);
    if (allowed)
        return;
    sandbox->totals.tcp_denied_connections += flow->kind == FLOW_TCP;
    if (allowance_take(&sandbox->audit_denied))
        publish(flow, (struct egress_decision){.decision_id = id_new("egr_").text,
                                               .time_us = wall_us(),
                                               .verdict = "deny",
                                               .rule = flow->verdict.rule,
                                               .skipped = take_skipped(&sandbox->audit_denied)});
}

void audit_next(struct flow *flow)
{
    audit_end(flow, NULL);
    free(TAKE(flow->allowed_by));
    flow->decision_id = id_copy(NULL);
    flow->verdict = (struct verdict){0};
    flow->recorded = false;
}
