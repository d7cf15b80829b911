#include "services/scheduler/express.h"

#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/postgres/query.h"
#include "services/scheduler/placement/placement.h"
#include "services/scheduler/placement/shortlist.h"

/* Of a row `asked`. */
#define HAS_ONE_OPERATION \
    "(SELECT count(*) = 1 FROM operations WHERE sandbox_id = asked.sandbox_id" \
    "  AND completed_at IS NULL)"

/* clang-format off */
static const char placing[] =
    "WITH chosen AS (SELECT place, sandbox_id, node_id, incarnation,"
    "    sum(needed_vcpu) OVER earlier <= spare_vcpu"
    "    AND sum(needed_mib) OVER earlier <= spare_mib fits"
    "  FROM unnest($1::text[], $2::text[], $3::text[])"
    "    WITH ORDINALITY asked (sandbox_id, kind, shortlist, place),"
    "  LATERAL (SELECT vcpu needed_vcpu, memory_mib needed_mib FROM sandboxes s"
    "    WHERE id = sandbox_id AND state = 'creating' AND revision = 0 AND source_type = 'template'"
    "      AND NOT " ORG_IS_LIMITED " AND " HAS_ONE_OPERATION
    "    FOR NO KEY UPDATE SKIP LOCKED) sandbox,"
    "  LATERAL (SELECT id node_id, incarnation, vcpu - used_vcpu spare_vcpu,"
    "      memory_mib - used_memory_mib spare_mib FROM nodes"
    "    WHERE NOT closed AND id = (SELECT id FROM nodes n"
    "      WHERE id = ANY (string_to_array(shortlist, ' ')) AND " NODE_IS_OPEN
    "        AND " NODE_HAS_ROOM("needed_vcpu", "needed_mib")
    "      ORDER BY " NODE_MERITS("kind") " LIMIT 1)"
    "    FOR NO KEY UPDATE SKIP LOCKED) node"
    "  WINDOW earlier AS (PARTITION BY node_id ORDER BY place)),"
    " placed AS (UPDATE sandboxes s SET revision = 1, generation = 1, node_id = c.node_id,"
    "    updated_at = now() FROM chosen c WHERE id = ANY ($1) AND id = sandbox_id AND fits"
    "  RETURNING place, id, org_id, source, vcpu, memory_mib, disk_mib, network_policy, s.node_id,"
    "    incarnation)"
    " UPDATE operations o SET state = 'running', progress = 'creating', activates = true,"
    "  started_at = clock_timestamp(), prior_state = 'creating', snapshot_id = source,"
    "  snapshot_type = 'template' FROM placed"
    " WHERE sandbox_id = ANY ($1) AND sandbox_id = placed.id AND completed_at IS NULL"
    " RETURNING placed.*, o.id operation_id";

/* With `=` for the node, the planner might go through all that the node holds. */
static const char recording[] =
    "WITH current AS MATERIALIZED (SELECT asked.*"
    "  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])"
    "    WITH ORDINALITY asked (sandbox_id, node_id, runtime, accelerator, machine, place),"
    "  LATERAL (SELECT FROM sandboxes WHERE id = sandbox_id AND state = 'creating'"
    "    AND node_id IS NOT DISTINCT FROM asked.node_id AND revision = 1 AND generation = 1"
    "    AND source_type = 'template' AND " HAS_ONE_OPERATION " FOR NO KEY UPDATE SKIP LOCKED) s),"
    " started AS (UPDATE sandboxes SET state = 'running', updated_at = now(),"
    "    runtime = c.runtime, accelerator = c.accelerator, machine = c.machine,"
    "    accessed_at = greatest(accessed_at, now()), commanded_at = greatest(commanded_at, now())"
    "  FROM current c WHERE id = ANY ($1) AND id = sandbox_id RETURNING place, id)"
    " UPDATE operations o SET state = 'succeeded', progress = 'succeeded',"
    "  completed_at = clock_timestamp(), result = jsonb_build_object('type', 'sandbox',"
    "    'sandbox_id', sandbox_id, 'state', 'running', 'action', null) FROM started"
    " WHERE sandbox_id = ANY ($1) AND sandbox_id = started.id AND completed_at IS NULL"
    " RETURNING place, o.id operation_id, org_id";
/* clang-format on */

static struct trace_context trace_context_of(const PGresult *row, const struct bus_event *cause)
{
    return (struct trace_context){untyped_text(row, 0, "operation_id"), cause->envelope->id,
                                  untyped_text(row, 0, "org_id")};
}

static void publish_order(const PGresult *row, const struct bus_event *cause)
{
    struct sandbox_spec spec = {
        .sandbox_id = untyped_text(row, 0, "id"),
        .org_id = untyped_text(row, 0, "org_id"),
        .revision = 1,
        .generation = 1,
        .incarnation = untyped_text(row, 0, "incarnation"),
        .operation_id = untyped_text(row, 0, "operation_id"),
        .desired = STATE_RUNNING,
        .source = untyped_text(row, 0, "source"),
        .source_type = SNAPSHOT_TYPE_TEMPLATE,
        .shape =
            &(struct shape){untyped_integer(row, 0, "vcpu"), untyped_integer(row, 0, "memory_mib"),
                            untyped_integer(row, 0, "disk_mib")},
        .network_policy = untyped_text(row, 0, "network_policy"),
    };

    bus_publish((struct publication){SANDBOX_PLACED, spec.sandbox_id, trace_context_of(row, cause),
                                     MESSAGE_OF(sandbox_spec, &spec),
                                     untyped_text(row, 0, "node_id")});
}

int express_place(const struct bus_event *event, struct error *err)
{
    const struct sandbox_request *request = event->body;
    AUTO_RESULT PGresult *row = NULL;

    if (!request->template_image || !request->shape)
        return 0;

    AUTO_FREE char *shortlist = shortlist_make(
        &(struct snapshot){id_copy(request->template_image), "template"}, request->shape);
    int placed =
        untyped_gather(&row, err, DB_BATCH_NO_INTERVAL, placing, event->subject_id.text,
                       vm_kind_of(request->template_image, request->shape).text, shortlist);
    if (placed > 0)
        publish_order(row, event);
    return placed;
}

int express_record(const struct bus_event *event, struct error *err)
{
    const struct sandbox_report *report = event->body;
    AUTO_RESULT PGresult *row = NULL;

    if (report->revision != 1 || report->generation != 1 || report->error_code ||
        report->state != STATE_RUNNING)
        return 0;

    int recorded =
        untyped_gather(&row, err, DB_BATCH_NO_INTERVAL, recording, report->sandbox_id,
                       event->scope.text, report->runtime, report->accelerator, report->machine);
    if (recorded <= 0)
        return recorded;

    const char *id = untyped_text(row, 0, "operation_id");
    bus_publish((struct publication){
        OPERATION_FINISHED, id, trace_context_of(row, event),
        MESSAGE(operation_outcome, id, report->sandbox_id, OP_CREATE, OP_STATE_SUCCEEDED)});
    return 1;
}
