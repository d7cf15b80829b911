#include "services/scheduler/nodes/leases.h"

#include "db/expressions.h"
#include "lib/postgres/query.h"
#include "lib/service/settings.h"
#include "services/scheduler/lifecycle/transitions.h"
#include "services/scheduler/periodic.h"

#define PACE_MS 50
/* Of a request with that time, which may have been overtaken, or come from a clock set back. */
#define IS_NEWS(time) "(asked_us <= " time " OR renewed_at < now() - interval '5 seconds')"

/* clang-format off */
static const char renewal[] =
    "UPDATE leases l SET asked_us = time_us, renewed_at = now(),"
    "  held_since = CASE WHEN ends_at < now() THEN now() ELSE held_since END,"
    "  ends_at = greatest(nullif(ends_at, 'infinity'),"
    "    coalesce(now() + nullif(length_ms, 0) * interval '1 ms', 'infinity'))"
    " FROM unnest($1::text[], $2::bigint[], $3::text[], $4::bool[], $5::text[], $6::bigint[])"
    "  WITH ORDINALITY asked (id, time_us, host, leaving, fault, length_ms, place), " UNHURRIED
    " WHERE node_id = ANY (ARRAY(SELECT node_id FROM leases WHERE node_id = ANY ($1)"
    "    ORDER BY node_id FOR NO KEY UPDATE))"
    "  AND node_id = id AND " IS_NEWS("time_us") " AND host_id = host AND NOT lost"
    "  AND (leaving_since IS NOT NULL) = leaving AND l.fault IS NOT DISTINCT FROM asked.fault"
    " RETURNING place, tenure, leaving_since < now() - interval '500 ms' shut,"
    "  leaving OR l.fault IS NOT NULL OR (SELECT closed FROM nodes n WHERE n.id = node_id) closed";
/* clang-format on */

int64_t lease_length_ms(void)
{
    return setting_text(SETTING_LEASE) ? setting_milliseconds(SETTING_LEASE) : 0;
}

/*
 * When nothing changes but the time. That is not worth a flush, since no node is given up soon
 * after the database has restarted.
 */
static int renew(const struct bus_event *event, PGresult **lease, struct error *err)
{
    const struct lease_request *request = event->body;

    return untyped_gather(lease, err, PACE_MS, renewal, event->scope.text,
                          DECIMAL(event->envelope->time_us), request->host_id,
                          DECIMAL(request->leaving), request->fault, DECIMAL(lease_length_ms()));
}

static int wake_those_who_left(struct db *transaction, const char *node_id, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count = untyped_query(transaction, &rows, err,
                              "SELECT id, org_id FROM sandboxes s WHERE wakes_with = $1"
                              "  AND state = 'suspended' AND NOT EXISTS (SELECT FROM operations"
                              "    WHERE sandbox_id = s.id AND completed_at IS NULL)",
                              node_id);

    for (int row = 0; row < count; row++)
        db_defer(transaction,
                 "INSERT INTO operations (id, org_id, sandbox_id, kind, cause)"
                 " VALUES ($1, $2, $3, 'wake_sandbox', 'opening')",
                 id_new("op_").text, untyped_text(rows, row, "org_id"),
                 untyped_text(rows, row, "id"));
    return count;
}

/*
 * Another host may take a name over once its node is silent and has no sandboxes. Returns as renew
 * does, or -EBUSY.
 */
static int renew_with_changes(const struct bus_event *event, PGresult **lease, struct error *err)
{
    const struct lease_request *request = event->body;
    const char *node_id = event->scope.text;
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_RESULT PGresult *old = NULL;
    struct id tenure = id_new("tenure_");

    TRY(db_begin(&transaction, err));
    TRY(untyped_query(
        transaction, &old, err,
        "INSERT INTO leases AS l (node_id, host_id, tenure) VALUES ($1, $3, $4)"
        " ON CONFLICT (node_id) DO UPDATE SET claimed_at = now()"
        " RETURNING (lost OR leaving_since IS NOT NULL OR fault IS NOT NULL)"
        "    AND NOT EXISTS (SELECT FROM nodes WHERE id = $1 AND closed) was_away,"
        "  host_id = $3 OR ends_at = 'infinity' OR (renewed_at < now() - interval '10 seconds'"
        "    AND NOT EXISTS (SELECT FROM sandboxes WHERE node_id = $1)) entitled,"
        "  " IS_NEWS("$2") " news",
        node_id, DECIMAL(event->envelope->time_us), request->host_id, tenure.text));
    if (!untyped_boolean(old, 0, "entitled"))
        return db_commit(&transaction, err) ?: -EBUSY;
    if (!untyped_boolean(old, 0, "news"))
        return 0;
    db_defer(transaction,
             "UPDATE leases SET host_id = $2, lost = false, claimed_at = NULL,"
             "  ends_at = greatest(ends_at, now()), renewed_at = now(), asked_us = $5, fault = $6,"
             "  tenure = CASE host_id WHEN $2 THEN tenure ELSE $4 END,"
             "  leaving_since = CASE WHEN $3 THEN coalesce(leaving_since, now()) END"
             " WHERE node_id = $1",
             node_id, request->host_id, DECIMAL(request->leaving), tenure.text,
             DECIMAL(event->envelope->time_us), request->fault);
    if (untyped_boolean(old, 0, "was_away") && !request->leaving && !request->fault)
        TRY(wake_those_who_left(transaction, node_id, err));
    TRY(db_commit(&transaction, err));

    int granted = renew(event, lease, err);
    upkeep_retry_queued();
    return granted;
}

/* One whose suspend has failed is tried again after a while. */
static int move_away(const char *sandbox_id, const char *node_id, struct error *err)
{
    AUTO_CHANGE struct change change = {0};

    TRY(change_begin(&change, sandbox_id, NULL, err));
    TRY(untyped_query(change.transaction, NULL, err,
                      "INSERT INTO operations (id, org_id, sandbox_id, kind, cause, arguments)"
                      " SELECT $3, org_id, id, 'suspend_sandbox', 'closing',"
                      "  jsonb_build_object('node_id', node_id, 'moves', true) FROM sandboxes"
                      " WHERE id = $1 AND node_id = $2 AND desired <> 'deleted' AND NOT EXISTS ("
                      "  SELECT FROM operations WHERE sandbox_id = $1 AND cause = 'closing'"
                      "    AND state <> 'succeeded'"
                      "    AND (completed_at < now() - interval '5 seconds') IS NOT true)",
                      sandbox_id, node_id, id_new("op_").text));
    TRY(change_reload(&change, err));
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

/* Returns how many sandboxes the node had, or else how many snapshots it has yet to upload. */
static int vacate(const char *node_id, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count =
        untyped_query(NULL, &rows, err, "SELECT id FROM sandboxes WHERE node_id = $1", node_id);

    for (int row = 0; row < count; row++)
        TRY(move_away(untyped_text(rows, row, "id"), node_id, err));
    return count ?: untyped_query(NULL, NULL, err, SOURCES_TO_UPLOAD, node_id);
}

int leases_hear_request(struct bus_event *event, struct error *err)
{
    const struct lease_request *request = event->body;
    struct lease_grant grant = {request->incarnation, request->asked_ms, NULL, lease_length_ms()};
    AUTO_RESULT PGresult *lease = NULL;
    int granted = renew(event, &lease, err) ?: renew_with_changes(event, &lease, err);
    int left = 0;

    if (granted <= 0 && granted != -EBUSY)
        return granted;
    if (granted > 0) {
        left = request->leaving ? vacate(event->scope.text, err) : 0;
        grant.tenure = untyped_text(lease, 0, "tenure");
        grant.closed = untyped_boolean(lease, 0, "closed");
        /* Not at once, for a placement may have chosen the node just before it began to leave. */
        grant.vacated = left == 0 && untyped_boolean(lease, 0, "shut");
    }
    bus_publish((struct publication){LEASE_GRANTED, event->scope.text, event_trace_context(event),
                                     MESSAGE_OF(lease_grant, &grant), event->scope.text});
    return left;
}
