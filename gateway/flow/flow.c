#include "gateway/flow/flow.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/network/synthetic_address.h"
#include "gateway/policy/host_addresses.h"
#include "gateway/sandbox/synthetic_names.h"
#include "gateway/upstream/operator_proxy.h"
#include "lib/text.h"

int flow_fail_canceled(struct error *err)
{
    return fail(err, ECANCELED, "the connection was canceled");
}

static int fail_denied(const struct flow *flow, struct error *err)
{
    return fail(err, EACCES, "denied by %s", flow->verdict.rule);
}

int flow_check_policy(struct flow *flow, struct error *err)
{
    if (flow->canceled)
        return flow_fail_canceled(err);
    if (now_ms() >= flow->sandbox->lease_expires_at)
        return flow_deny(flow, "platform (the gateway cannot confirm the policy)", err);
    flow->verdict = decide(flow->sandbox->policy, host_allowed_private_ranges(), &flow->facts);
    return flow->verdict.allowed ? 0 : fail_denied(flow, err);
}

int flow_deny(struct flow *flow, const char *reason, struct error *err)
{
    flow->verdict = (struct verdict){0};
    FORMAT(flow->verdict.rule, "%s", reason);
    return fail_denied(flow, err);
}

int flow_select_address(struct flow *flow, int candidate, struct error *err)
{
    flow->facts.address = flow->candidates.items[candidate];
    flow->facts.is_host_address = host_has_address(flow->facts.address);
    return flow_check_policy(flow, err);
}

/* A proxy could take other names for its own host or network, or for an address like 0x7f000001. */
static bool is_fully_qualified(const char *name)
{
    return strchr(name, '.') && !domain_is_under(name, "localhost") &&
           !inet_aton(name, &(struct in_addr){0});
}

static bool proxy_will_resolve(const struct flow *flow)
{
    const struct proxy *proxy = operator_proxy_for(&(struct endpoint){flow->facts.name});

    return flow->kind != FLOW_UDP && is_fully_qualified(flow->facts.name.text) &&
           (flow->sandbox->policy->proxy.takes_names || (proxy && proxy->takes_names));
}

int flow_resolve(struct flow *flow, struct error *err)
{
    if (resolver_lookup(flow->facts.name.text, &flow->candidates, err) == 0)
        return 0;
    if (flow->canceled || !proxy_will_resolve(flow))
        return failed(err);
    flow->candidates = (struct resolved_addresses){.count = 1};
    flow->facts.is_unresolved = true;
    return 0;
}

/* An address in a block of synthetic addresses is real only if an allow rule singles it out. */
static bool is_synthetic(const struct flow *flow)
{
    const struct list *rules = &flow->sandbox->policy->allow;

    if (!synthetic_address_to_reserved(flow->destination))
        return false;
    if (synthetic_names_find(flow->sandbox, flow->destination, &(struct domain){0}))
        return true;
    for (size_t i = 0; i < rules->count; i++) {
        const struct policy_rule *rule = rules->items[i];

        if (rule->kind == RULE_ADDRESSES && rule->addresses.length >= SYNTHETIC_BLOCK_LENGTH &&
            cidr_contains(rule->addresses, flow->destination))
            return false;
    }
    return true;
}

/* A name that the policy denies is never looked up, because its name servers would see it. */
static int resolve_destination(struct flow *flow, struct error *err)
{
    struct flow_facts *facts = &flow->facts;

    if (!synthetic_names_load(flow->sandbox, flow->destination, &facts->name))
        return flow_deny(flow, "platform (the address stands for no name)", err);
    facts->content = CONTENT_LOOKUP;
    TRY(flow_check_policy(flow, err));
    synthetic_names_persist(flow->sandbox, &facts->name);
    return flow_resolve(flow, err);
}

int flow_route(struct flow *flow, enum content content, struct error *err)
{
    flow->candidates = (struct resolved_addresses){{flow->destination}, 1};
    if (is_synthetic(flow))
        TRY(resolve_destination(flow, err));
    flow->facts.content = content;
    flow->facts.port = flow->port;
    for (int i = 0; i < flow->candidates.count; i++)
        if (flow_select_address(flow, i, err) == 0)
            return 0;
    return failed(err);
}

void flow_count_bytes(struct flow *flow, const struct stream *to, size_t length)
{
    if (to == flow->upstream)
        flow->bytes_sent += (int64_t)length;
    else
        flow->bytes_received += (int64_t)length;
    flow->sandbox->totals.bytes_forwarded += (int64_t)length;
}

int flow_write(struct flow *flow, struct stream *to, struct bytes data, struct error *err)
{
    flow_count_bytes(flow, to, data.length);
    return stream_write(to, data.data, data.length, err);
}

static void reset_on_close(const struct stream *stream)
{
    if (stream)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
}

void flow_reset_on_close(struct flow *flow)
{
    reset_on_close(flow->guest);
    reset_on_close(flow->upstream);
}
