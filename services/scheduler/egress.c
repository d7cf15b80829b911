#include "services/scheduler/egress.h"

#include "bus/bus.h"
#include "bus/drops.h"
#include "db/expressions.h"
#include "lib/postgres/query.h"

#define DECISIONS_KEPT "10000" /* for each sandbox */
#define NAMES_KEPT "65536"     /* for each organization */
/* A table is trimmed after one write in this many, taken at random. */
#define TRIM_ODDS 256
/* Past this many waiting writes an event is lost, so that guests cannot hold lifecycles up. */
#define MAX_WAITING 2048

/* Events that wait to be written, oldest first. */
static struct {
    struct bus_event *events[MAX_WAITING];
    size_t first, count;
} backlog;

static int write_decision(struct bus_event *event, struct error *err)
{
    const struct egress_decision *decision = event->body;
    AUTO_FREE char *error = decision->error ? text_to_valid_utf8(decision->error) : NULL;
    AUTO_FREE char *rule = text_to_valid_utf8(decision->rule);

    TRY(untyped_query(
        NULL, NULL, err,
        "INSERT INTO egress_decisions AS d SELECT id, $2, $3, $4, $5, nullif($6::int, 0),"
        "  $7, $8, $9, $10, $11, $12, $13 FROM sandboxes, " UNHURRIED " WHERE id = $1"
        " ON CONFLICT (sandbox_id, id) DO UPDATE SET protocol = $4, error = $10,"
        "  credential_rule = $9, bytes_sent = $11, bytes_received = $12"
        " WHERE d.bytes_sent <= $11 AND d.bytes_received <= $12",
        decision->sandbox_id, decision->decision_id, timestamp_of(decision->time_us).text,
        decision->protocol, decision->host, DECIMAL(decision->port), decision->verdict, rule,
        decision->credential_rule, error, DECIMAL(decision->bytes_sent),
        DECIMAL(decision->bytes_received), DECIMAL(decision->skipped)));
    if (arc4random_uniform(TRIM_ODDS))
        return 0;
    return untyped_query(NULL, NULL, err,
                         "DELETE FROM egress_decisions WHERE sandbox_id = $1 AND id <= (SELECT id"
                         "  FROM egress_decisions WHERE sandbox_id = $1"
                         "  ORDER BY id DESC OFFSET " DECISIONS_KEPT " LIMIT 1)",
                         decision->sandbox_id);
}

static int write_name(struct bus_event *event, struct error *err)
{
    const struct synthetic_name *name = event->body;

    TRY(untyped_query(NULL, NULL, err,
                      "INSERT INTO synthetic_names SELECT $1, $2, $3 FROM " UNHURRIED
                      " ON CONFLICT (org_id, address) DO UPDATE SET name = $3, learned_at = now()",
                      event->envelope->org_id, DECIMAL(name->address), name->name));
    if (arc4random_uniform(TRIM_ODDS))
        return 0;
    return untyped_query(NULL, NULL, err,
                         "DELETE FROM synthetic_names WHERE org_id = $1 AND learned_at <= (SELECT"
                         "  learned_at FROM synthetic_names WHERE org_id = $1"
                         "  ORDER BY 1 DESC OFFSET " NAMES_KEPT " LIMIT 1)",
                         event->envelope->org_id);
}

/* Whichever fiber finds the backlog empty works it off, so it takes one connection at most. */
int egress_record(struct bus_event *event, struct error *err)
{
    int result = 0;

    if (backlog.count == MAX_WAITING) {
        drops_count(DROP_AUDIT_FULL);
        return 0;
    }
    backlog.events[(backlog.first + backlog.count++) % MAX_WAITING] = event_ref(event);
    if (backlog.count > 1)
        return 0;
    for (; backlog.count > 0; backlog.count--, backlog.first++) {
        AUTO_EVENT struct bus_event *next = backlog.events[backlog.first % MAX_WAITING];

        if ((next->kind == NAME_LEARNED ? write_name : write_decision)(next, err) < 0) {
            drops_count(DROP_AUDIT_FAILED);
            result = failed(err);
        }
    }
    return result;
}

int egress_recall_name(struct bus_event *event, struct error *err)
{
    const struct synthetic_name *wanted = event->body;
    AUTO_RESULT PGresult *row = NULL;
    int found;

    TRY(found = untyped_query(NULL, &row, err,
                              "SELECT name FROM synthetic_names WHERE org_id = $1 AND address = $2",
                              event->envelope->org_id, DECIMAL(wanted->address)));
    bus_publish((struct publication){
        NAME_RECALLED, event->subject_id.text, event_trace_context(event),
        MESSAGE(synthetic_name, wanted->address, found ? untyped_text(row, 0, "name") : NULL),
        event->scope.text});
    return 0;
}
