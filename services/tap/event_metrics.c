#include "services/tap/event_metrics.h"

#include <sys/param.h>

#include "bus/bus.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/tap/metrics.h"

/* This many snapshot ids are remembered, so that a repeated event is not counted twice. */
#define MAX_COUNTED_SNAPSHOTS 16384

static void count_events(enum event_kind kind, double count)
{
    char type[64];

    FORMAT(type, "%s.%s", event_types[kind].entity, event_types[kind].name);
    metric_record(METRIC_EVENTS, TEXTS(type), count);
}

static void measure_claim(const struct bus_event *event)
{
    const struct vm_claim *claim = event->body;

    metric_record(METRIC_VM_CLAIMS, TEXTS(claim->warm ? "hit" : "miss"), !claim->repeated);
}

static void measure_node(const struct bus_event *event)
{
    const struct node_report *report = event->body;
    const char *const *node = TEXTS(event->scope.text);
    int64_t warm = 0;

    for (const struct stock *const *stock = report->warm; *stock; stock++)
        warm += (*stock)->count;
    metric_record(METRIC_NODE_REPORT_TIME, node, (double)wall_us() / 1e6);
    metric_record(METRIC_NODE_VCPUS, node, (double)report->vcpu);
    metric_record(METRIC_NODE_VCPUS_USED, node, (double)report->used_vcpu);
    metric_record(METRIC_NODE_MEMORY, node, (double)report->memory_mib * MIB(1));
    metric_record(METRIC_NODE_MEMORY_USED, node, (double)report->used_memory_mib * MIB(1));
    metric_record(METRIC_NODE_SANDBOXES, node, (double)array_length(report->sandboxes));
    metric_record(METRIC_NODE_WARM_VMS, node, (double)warm);
}

static void measure_store(const struct bus_event *event)
{
    const struct store_survey *survey = event->body;

    metric_record(METRIC_STORE_SIZE, TEXTS(event->scope.text), (double)survey->size_bytes);
    metric_record(METRIC_STORE_FREE, TEXTS(event->scope.text), (double)survey->free_bytes);
}

static void measure_upload(const struct bus_event *event)
{
    static struct map counted;
    const struct capture *capture = event->body;

    if (counted.count == MAX_COUNTED_SNAPSHOTS)
        map_done(&counted);
    if (capture->error)
        metric_record(METRIC_UPLOAD_FAILURES, NULL, 1);
    else if (!map_put(&counted, capture->snapshot_id, &counted))
        metric_record(METRIC_STORED_BYTES, NULL, (double)capture->stored_bytes);
}

static void measure_decision(const struct bus_event *event)
{
    const struct egress_decision *decision = event->body;

    metric_record(METRIC_EGRESS_DECISIONS, TEXTS(decision->verdict, decision->protocol),
                  !decision->repeated + (double)decision->skipped);
    if (decision->is_open)
        return;
    metric_record(METRIC_EGRESS_BYTES, TEXTS("sent"), (double)decision->bytes_sent);
    metric_record(METRIC_EGRESS_BYTES, TEXTS("received"), (double)decision->bytes_received);
}

static void measure_drops(const struct bus_event *event)
{
    const struct drop_report *report = event->body;

    metric_record(METRIC_DROPPED_EVENTS, TEXTS(event->envelope->service, report->cause),
                  (double)report->count);
}

static void measure_own_drops(const struct drop_report *report)
{
    metric_record(METRIC_DROPPED_EVENTS, TEXTS("berth-tap", report->cause), (double)report->count);
}

static void (*const measurers[EVENT_KIND_COUNT])(const struct bus_event *event) = {
    [VM_CLAIMED] = measure_claim,        [NODE_REPORTED] = measure_node,
    [STORE_SURVEYED] = measure_store,    [SNAPSHOT_DURABLE] = measure_upload,
    [EGRESS_DECIDED] = measure_decision, [EVENTS_DROPPED] = measure_drops,
};

void event_metrics_start(void)
{
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        count_events(kind, 0);
    metric_record(METRIC_VM_CLAIMS, TEXTS("hit"), 0);
    metric_record(METRIC_VM_CLAIMS, TEXTS("miss"), 0);
    metric_record(METRIC_STORED_BYTES, NULL, 0);
    metric_record(METRIC_UPLOAD_FAILURES, NULL, 0);
    metric_record(METRIC_TAP_DROPS, TEXTS("traces"), 0);
    bus_redirect_drop_reports(measure_own_drops);
}

void event_metrics_record(const struct bus_event *event)
{
    count_events(event->kind, 1);
    metric_record(METRIC_BUS_LAG, NULL,
                  MAX(0, ((double)wall_us() - (double)event->envelope->time_us) / 1e6));
    if (measurers[event->kind])
        measurers[event->kind](event);
}
