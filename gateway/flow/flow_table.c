#include "gateway/flow/flow_table.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "gateway/flow/audit.h"
#include "gateway/sandbox/synthetic_names.h"
#include "lib/alloc.h"

/* A flow may have two fibers, and a process can map the stacks of about 32,000. */
#define MAX_FLOWS_ON_NODE 12000
#define DESCRIPTORS_PER_FLOW 6
/*
 * The last quarter of the node's capacity is reserved for sandboxes that have fewer flows of a kind
 * than this, so that busy sandboxes cannot lock the others out.
 */
#define FEW_FLOWS 16
/* How long a half-closed connection must have been silent before a new one may take its place. */
#define MIN_EVICTION_SILENCE SECONDS(1)

static const struct {
    int maximum;
    const char *denial;
} limits[FLOW_KIND_COUNT] = {
    [FLOW_TCP] = {512, "limit (512 connections)"},
    [FLOW_UDP] = {128, "limit (128 UDP mappings)"},
    [FLOW_LOOKUP] = {128, "limit (128 look-ups at once)"},
};

static size_t flows_on_node;

static bool node_has_room(const struct flow *flow)
{
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);

    size_t capacity = MIN(descriptors.rlim_cur / DESCRIPTORS_PER_FLOW, MAX_FLOWS_ON_NODE);
    if (flow->sandbox->flow_counts[flow->kind] >= FEW_FLOWS)
        capacity = capacity / 4 * 3;
    return flows_on_node < capacity;
}

/* Returns the reason to deny the flow if it would exceed a limit, or NULL. */
static const char *find_exceeded_limit(const struct flow *flow)
{
    if (flow->sandbox->flow_counts[flow->kind] == limits[flow->kind].maximum)
        return limits[flow->kind].denial;
    return node_has_room(flow) ? NULL : NODE_IS_FULL;
}

bool flow_add_fibers(struct flow *flow)
{
    flow->counts_twice = node_has_room(flow);
    flows_on_node += flow->counts_twice;
    return flow->counts_twice;
}

static void flow_done(struct flow *flow)
{
    audit_end(flow, NULL);
    stream_free(flow->guest);
    stream_free(flow->upstream);
    list_done_owning(&flow->datagrams);
    free(flow->allowed_by);
    free(flow->credential_rule);
}

static void run_flow(void *argument)
{
    AUTO_FREE struct flow *flow = argument;
    struct sandbox *sandbox = flow->sandbox;

    flow->fiber = fiber_self();
    if (!flow->canceled)
        flow->serve(flow);
    flow_done(flow);
    LIST_REMOVE(flow, link);
    sandbox->flow_counts[flow->kind]--;
    flows_on_node -= 1 + flow->counts_twice;
    sandbox->canceled_count -= flow->canceled;
    condition_broadcast(&sandbox->flow_ended);
}

void flow_start(struct flow initial)
{
    struct sandbox *sandbox = initial.sandbox;
    const char *denial = find_exceeded_limit(&initial);
    struct error err;

    if (denial) {
        synthetic_names_find(sandbox, initial.destination, &initial.facts.name);
        flow_deny(&initial, denial, &err);
        flow_reset_on_close(&initial);
        flow_done(&initial);
        return;
    }

    struct flow *flow = NEW(struct flow);
    *flow = initial;
    LIST_INSERT_HEAD(&sandbox->flows, flow, link);
    sandbox->flow_counts[flow->kind]++;
    flows_on_node++;
    fiber_spawn(run_flow, flow);
}

static void cancel(struct flow *flow)
{
    flow->sandbox->canceled_count += !flow->canceled;
    flow->canceled = true;
    flow_reset_on_close(flow);
    fiber_cancel(flow->fiber);
}

static void wait_for_canceled(struct sandbox *sandbox)
{
    while (sandbox->canceled_count > 0)
        condition_wait(&sandbox->flow_ended, NO_DEADLINE);
}

/* Returns how long a half-closed connection has been silent, or -1 for any other flow. */
static int64_t half_closed_silence(const struct flow *flow)
{
    struct tcp_info info;

    if (flow->kind != FLOW_TCP || flow->canceled ||
        getsockopt(flow->guest->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0 ||
        info.tcpi_state == TCP_ESTABLISHED)
        return -1;
    return MIN(info.tcpi_last_data_recv, info.tcpi_last_data_sent);
}

static struct flow *find_half_closed(const struct sandbox *sandbox, int64_t *longest_silence)
{
    struct flow *flow, *found = NULL;

    *longest_silence = -1;
    LIST_FOREACH (flow, &sandbox->flows, link) {
        int64_t silence = half_closed_silence(flow);

        if (silence > *longest_silence) {
            *longest_silence = silence;
            found = flow;
        }
    }
    return found;
}

void flows_make_room(struct sandbox *sandbox)
{
    int64_t deadline = deadline_in(2 * MIN_EVICTION_SILENCE), silence;
    struct flow *oldest;

    while (sandbox->flow_counts[FLOW_TCP] == limits[FLOW_TCP].maximum && now_ms() < deadline &&
           (oldest = find_half_closed(sandbox, &silence))) {
        int64_t wake_at = deadline_in(MIN_EVICTION_SILENCE - silence);

        if (silence >= MIN_EVICTION_SILENCE) {
            cancel(oldest);
            wake_at = deadline;
        }
        if (condition_wait(&sandbox->flow_ended, wake_at) == -ECANCELED)
            return;
    }
}

void flows_recheck_policy(struct sandbox *sandbox)
{
    struct flow *flow;
    struct error err;

    /*
     * A flow that has not been allowed yet will be checked against the new policy anyway. TLS that
     * is being relayed cannot be switched to interception, so it is canceled.
     */
    LIST_FOREACH (flow, &sandbox->flows, link)
        if (flow->verdict.allowed && !flow->audit_ended &&
            (flow_check_policy(flow, &err) < 0 ||
             (flow->facts.content == CONTENT_TLS && flow->verdict.intercept)))
            cancel(flow);
    wait_for_canceled(sandbox);
}

void flows_cancel_all(struct sandbox *sandbox)
{
    struct flow *flow;

    LIST_FOREACH (flow, &sandbox->flows, link)
        cancel(flow);
    wait_for_canceled(sandbox);
}
