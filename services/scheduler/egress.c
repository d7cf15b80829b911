#include "services/scheduler/egress.h"

#include "bus/bus.h"
#include "bus/drops.h"
#include "db/egress_decisions.h"
#include "db/synthetic_names.h"

#define DECISIONS_KEPT 10000 /* for each sandbox */
#define NAMES_KEPT 65536     /* for each organization */
/* On average, a table is trimmed after this many writes. */
#define WRITES_PER_TRIM 256
/* Further events are dropped, so that guests' traffic cannot delay lifecycle operations. */
#define MAX_BACKLOG 2048

/* A ring of the events that wait to be written, oldest first. */
static struct {
    struct bus_event *events[MAX_BACKLOG];
    size_t first, count;
} backlog;

static bool should_trim(void)
{
    return arc4random_uniform(WRITES_PER_TRIM) == 0;
}

static int write_event(const struct bus_event *event, struct error *err)
{
    if (event->kind == NAME_LEARNED) {
        const char *org_id = event->envelope->org_id;

        TRY(db_synthetic_name_record(org_id, event->body, err));
        return should_trim() ? db_synthetic_name_trim(org_id, NAMES_KEPT, err) : 0;
    }

    const struct egress_decision *decision = event->body;
    TRY(db_egress_decision_record(decision, err));
    return should_trim() ? db_egress_decision_trim(decision->sandbox_id, DECISIONS_KEPT, err) : 0;
}

static int write_backlog(struct error *err)
{
    int status = 0;

    for (; backlog.count > 0; backlog.count--, backlog.first++) {
        AUTO_EVENT struct bus_event *event = backlog.events[backlog.first % MAX_BACKLOG];

        if (write_event(event, err) < 0) {
            drops_count(DROP_AUDIT_FAILED);
            status = failed(err);
        }
    }
    return status;
}

int egress_handle_record(struct bus_event *event, struct error *err)
{
    if (backlog.count == MAX_BACKLOG) {
        drops_count(DROP_AUDIT_FULL);
        return 0;
    }
    backlog.events[(backlog.first + backlog.count) % MAX_BACKLOG] = event_ref(event);
    backlog.count++;
    /* Only the fiber that found the backlog empty writes, so that one connection is enough. */
    return backlog.count == 1 ? write_backlog(err) : 0;
}

int egress_handle_name_query(struct bus_event *event, struct error *err)
{
    const struct synthetic_name *query = event->body;
    AUTO_ROWS struct synthetic_name_row *row = NULL;

    TRY(db_synthetic_name_find(event->envelope->org_id, query->address, &row, err));
    bus_publish((struct publication){
        .kind = NAME_RECALLED,
        .id = event->subject_id.text,
        .trace = event_trace_context(event),
        .body = MESSAGE(synthetic_name, query->address, row ? row->name : NULL),
        .scope = event->scope.text,
    });
    return 0;
}
