#include "gateway/flow/flow.h"

#include <sys/param.h>
#include <sys/resource.h>

#include "gateway/flow/audit.h"
#include "gateway/policy/host_addresses.h"
#include "gateway/sandbox/synthetic_names.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* A flow may have two fibers, and a process has room for the stacks of about 32,000. */
#define MAX_FLOWS_ON_NODE 12000
#define DESCRIPTORS_PER_FLOW 6
/* The last quarter of a node's room is for sandboxes that have fewer than this of a kind. */
#define MODEST 16

static const struct {
    int most;
    const char *excess;
} caps[FLOW_KIND_COUNT] = {
    [FLOW_TCP] = {512, "limit (512 connections)"},
    [FLOW_UDP] = {128, "limit (128 UDP mappings)"},
    [FLOW_LOOKUP] = {128, "limit (128 look-ups at once)"},
};

static size_t node_count;

/* The limit that one more flow would pass, or NULL. */
static const char *excess_of(const struct flow *flow)
{
    int count = flow->sandbox->flow_counts[flow->kind];
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);

    size_t room = MIN(descriptors.rlim_cur / DESCRIPTORS_PER_FLOW, MAX_FLOWS_ON_NODE);
    if (count == caps[flow->kind].most)
        return caps[flow->kind].excess;
    return node_count >= (count < MODEST ? room : room / 4 * 3) ? "limit (the node is full)" : NULL;
}

static void flow_done(struct flow *flow)
{
    audit_end(flow, NULL);
    stream_free(flow->guest);
    stream_free(flow->origin);
    list_done_owning(&flow->datagrams);
    free(flow->allowed_by);
    free(flow->credential_rule);
}

static void run(void *argument)
{
    AUTO_FREE struct flow *flow = argument;
    struct sandbox *sandbox = flow->sandbox;

    flow->fiber = fiber_self();
    if (!flow->cut)
        flow->serve(flow);
    flow_done(flow);
    LIST_REMOVE(flow, link);
    sandbox->flow_counts[flow->kind]--;
    node_count--;
    sandbox->cut_count -= flow->cut;
    condition_broadcast(&sandbox->flow_ended);
}

void flow_start(struct flow model)
{
    struct sandbox *sandbox = model.sandbox;
    const char *excess = excess_of(&model);
    struct error err;

    if (excess) {
        names_find(sandbox, model.destination, &model.question.name);
        flow_deny(&model, excess, &err);
        flow_abort(&model);
        flow_done(&model);
        return;
    }

    struct flow *flow = NEW(struct flow);
    *flow = model;
    LIST_INSERT_HEAD(&sandbox->flows, flow, link);
    sandbox->flow_counts[flow->kind]++;
    node_count++;
    fiber_spawn(run, flow);
}

static int fail_denied(const struct flow *flow, struct error *err)
{
    return fail(err, EACCES, "denied by %s", flow->verdict.rule);
}

int flow_judge(struct flow *flow, struct error *err)
{
    if (flow->cut)
        return fail(err, ECANCELED, "the connection was cut");
    if (now_ms() >= flow->sandbox->confirmed_until)
        return flow_deny(flow, "platform (the gateway cannot confirm the policy)", err);
    flow->verdict = decide(flow->sandbox->policy, host_opened_ranges(), &flow->question);
    return flow->verdict.allowed ? 0 : fail_denied(flow, err);
}

int flow_deny(struct flow *flow, const char *reason, struct error *err)
{
    flow->verdict = (struct verdict){0};
    FORMAT(flow->verdict.rule, "%s", reason);
    return fail_denied(flow, err);
}

int flow_aim(struct flow *flow, int candidate, struct error *err)
{
    flow->question.address = flow->candidates.items[candidate];
    flow->question.is_own_address = host_has_address(flow->question.address);
    return flow_judge(flow, err);
}

static int resolve_destination(struct flow *flow, struct error *err)
{
    struct question *question = &flow->question;

    if (!names_recall(flow->sandbox, flow->destination, &question->name))
        return flow_deny(flow, "platform (the address stands for no name)", err);
    question->content = CONTENT_LOOKUP;
    TRY(flow_judge(flow, err));
    names_share(flow->sandbox, &question->name);
    return resolver_find(question->name.text, &flow->candidates, err);
}

int flow_route(struct flow *flow, enum content content, struct error *err)
{
    flow->candidates = (struct addresses){{flow->destination}, 1};
    if (cidr_contains(SYNTHETIC_RANGE, flow->destination))
        TRY(resolve_destination(flow, err));
    flow->question.content = content;
    flow->question.port = flow->port;
    for (int i = 0; i < flow->candidates.count; i++)
        if (flow_aim(flow, i, err) == 0)
            return 0;
    return failed(err);
}

void flow_count(struct flow *flow, const struct stream *to, size_t length)
{
    *(to == flow->origin ? &flow->bytes_sent : &flow->bytes_received) += (int64_t)length;
    flow->sandbox->totals.bytes_forwarded += (int64_t)length;
}

int flow_write(struct flow *flow, struct stream *to, struct bytes data, struct error *err)
{
    flow_count(flow, to, data.length);
    return stream_write(to, data.data, data.length, err);
}

static void reset_on_close(const struct stream *stream)
{
    if (stream)
        setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
}

void flow_abort(struct flow *flow)
{
    reset_on_close(flow->guest);
    reset_on_close(flow->origin);
}

static void cut(struct flow *flow)
{
    flow->sandbox->cut_count += !flow->cut;
    flow->cut = true;
    flow_abort(flow);
    fiber_cancel(flow->fiber);
}

static void await_the_cut(struct sandbox *sandbox)
{
    while (sandbox->cut_count > 0)
        condition_wait(&sandbox->flow_ended, NO_DEADLINE);
}

void flows_reconsider(struct sandbox *sandbox)
{
    struct flow *flow;
    struct error err;

    /* One that has not been allowed yet will meet the new policy on its way. */
    LIST_FOREACH (flow, &sandbox->flows, link)
        if (flow->verdict.allowed && !flow->recorded &&
            (flow_judge(flow, &err) < 0 ||
             (flow->question.content == CONTENT_TLS && flow->verdict.intercept)))
            cut(flow);
    await_the_cut(sandbox);
}

void flows_end(struct sandbox *sandbox)
{
    struct flow *flow;

    LIST_FOREACH (flow, &sandbox->flows, link)
        cut(flow);
    await_the_cut(sandbox);
}
