#include "services/scheduler/nodes/node_failure.h"

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/log.h"
#include "services/scheduler/lifecycle/node_reports.h"
#include "services/scheduler/lifecycle/sandbox.h"
#include "services/scheduler/lifecycle/transitions.h"
#include "services/scheduler/nodes/leases.h"

/* Between two checks of a scheduler that is well. */
#define MAX_GAP SECONDS(5)
/* With no other node to go to, waiting costs nothing. */
#define LONE_TIMEOUT "interval '10 minutes'"

/* The time for which this service, its bus and its database have all worked without a break. */
static struct {
    int64_t since, until, breaks;
} touch;

/* A keeper has stopped its VMs by the end of the lease; this is for clocks and stalls. */
static int64_t margin_ms(void)
{
    return lease_length_ms() / 2;
}

static int64_t in_touch_for(void)
{
    return now_ms() > touch.until + MAX_GAP ? 0 : touch.until - touch.since;
}

bool losses_are_known(void)
{
    return in_touch_for() >= 2 * (lease_length_ms() + margin_ms());
}

static int keep_in_touch(struct error *err)
{
    AUTO_RESULT PGresult *database = NULL;
    int64_t bus_breaks;

    if (bus_round_trip(&bus_breaks, err) < 0 ||
        untyped_query(NULL, &database, err,
                      "SELECT extract(epoch FROM pg_postmaster_start_time()) started") < 0) {
        touch.until = touch.breaks = 0;
        return failed(err);
    }

    /* Either term only rises. */
    int64_t breaks = bus_breaks + untyped_integer(database, 0, "started");
    if (breaks != touch.breaks || now_ms() > touch.until + MAX_GAP)
        touch.since = now_ms();
    touch.until = now_ms();
    touch.breaks = breaks;
    return 0;
}

/* Another node shows that this one could have been heard, unless its own lease has lapsed too. */
static int give_up_nodes(struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count = untyped_query(NULL, &rows, err,
                              "UPDATE leases SET lost = true, tenure = $2"
                              " WHERE NOT lost AND ends_at < now() - $1::bigint * interval '1 ms'"
                              "  AND (ends_at < now() - " LONE_TIMEOUT " OR claimed_at > ends_at"
                              "    OR EXISTS (SELECT FROM leases WHERE ends_at > now()"
                              "      AND held_since < now() - $3::bigint * interval '1 ms'))"
                              " RETURNING node_id",
                              DECIMAL(margin_ms()), id_new("tenure_").text,
                              DECIMAL(lease_length_ms() + margin_ms()));

    for (int row = 0; row < count; row++) {
        const char *id = untyped_text(rows, row, "node_id");

        log_warning("node %s has let its lease lapse, and is given up for lost", id);
        bus_publish((struct publication){NODE_LOST, id, .body = MESSAGE(announcement)});
    }
    return count;
}

/*
 * What is not durable is out of reach. With nothing else to go on from, the sandbox fails. A disk
 * that the node had just kept is waited for, since the node will not offer it again.
 */
static int fall_back_to_durable(struct change *change, struct error *err)
{
    if (recover_has_disk(change))
        return 0;
    db_defer(change->transaction,
             "WITH RECURSIVE line AS (SELECT p.* FROM snapshots p WHERE id = $2"
             "  UNION SELECT p.* FROM snapshots p JOIN line ON p.id = line.parent_id"
             "    WHERE NOT line.durable AND line.sandbox_id = $1)"
             " UPDATE sandboxes s SET (source, source_type) = (SELECT id, type FROM ("
             "    SELECT id, type, 1 rank FROM line WHERE durable"
             "    UNION ALL SELECT s.durable_source, s.durable_source_type, 2"
             "    UNION ALL SELECT s.source, s.source_type, 3) found"
             "  WHERE id IS NOT NULL ORDER BY rank LIMIT 1) WHERE s.id = $1",
             change->sandbox_id, change_text(change, "source"));
    return change_reload(change, err);
}

/* Nobody has used its VM yet, so another node can do the same afresh. */
static int place_again(struct change *change, struct error *err)
{
    db_defer(change->transaction,
             "WITH o AS (UPDATE operations SET state = 'queued', started_at = now(),"
             "  progress = 'its node was lost' WHERE id = $2 RETURNING prior_state)"
             " UPDATE sandboxes SET node_id = NULL, state = prior_state, updated_at = now(),"
             "  desired = CASE prior_state WHEN 'creating' THEN desired ELSE prior_state END"
             " FROM o WHERE id = $1",
             change->sandbox_id, change_text(change, "op_id"));
    return change_reload(change, err);
}

static int take_off_node(struct change *change, struct error *err)
{
    AUTO_FREE char *cause = xasprintf("its node, %s, was lost", change_text(change, "node_id"));

    if (text_equal(change_text(change, "desired"), "deleted"))
        return change_succeed(change, "deleted");
    if (change_awaits_node(change) && !state_is_resident(change_text(change, "op_prior_state")))
        return place_again(change, err);
    TRY(fall_back_to_durable(change, err));
    return record_loss(change, (struct vm_loss){VM_END_HOST, "service_unavailable", cause}, err);
}

/* A node that has returned meanwhile says by itself that the VM is gone. */
static int evacuate(const char *sandbox_id, struct error *err)
{
    AUTO_CHANGE struct change change = {0};

    TRY(change_begin(&change, sandbox_id, NULL, err));

    int lost = untyped_query(change.transaction, NULL, err,
                             "SELECT FROM leases WHERE node_id = $1 AND lost",
                             change_text(&change, "node_id"));
    if (lost <= 0)
        return lost;
    TRY(take_off_node(&change, err));
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

int losses_check(struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;

    if (lease_length_ms() == 0)
        return 0;
    TRY(keep_in_touch(err));
    if (in_touch_for() >= lease_length_ms() + margin_ms() && give_up_nodes(err) < 0) {
        /* A database that cannot be written has renewed no lease either. */
        touch.until = 0;
        return failed(err);
    }

    int count =
        untyped_query(NULL, &rows, err,
                      "SELECT id FROM sandboxes"
                      " WHERE node_id = ANY (ARRAY(SELECT node_id FROM leases WHERE lost))");
    for (int row = 0; row < count; row++)
        if (evacuate(untyped_text(rows, row, "id"), err) < 0)
            log_warning("%s: %s", untyped_text(rows, row, "id"), err->message);
    return count;
}
