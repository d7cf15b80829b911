#include "services/api/snapshots/store_connection.h"

#include "common/security/ticket.h"
#include "db/expressions.h"

static int check_snapshot(struct request *request, const char *id, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found = !text_is_name(id)
                    ? 0
                    : untyped_query(NULL, &row, err,
                                    "SELECT state FROM snapshots WHERE id = $1 AND org_id = $2", id,
                                    request->org_id.text);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no snapshot %s", id);
    if (!text_equal(untyped_text(row, 0, "state"), "ready"))
        return refuse(request, err, CONFLICT, "snapshot %s is %s", id,
                      untyped_text(row, 0, "state"));
    return 0;
}

int store_link_open(struct link *link, struct request *request, const char *snapshot_id,
                    const char *other_id, struct error *err)
{
    struct snapshot_ticket ticket = {snapshot_id, other_id, wall_us() + TICKET_LIFETIME_US};
    struct digest signature = snapshot_ticket_signature(&ticket);
    AUTO_RESULT PGresult *row = NULL;

    TRY(check_snapshot(request, snapshot_id, err));
    if (other_id)
        TRY(check_snapshot(request, other_id, err));
    TRY(request_hold(request, SNAPSHOT_READS, 1, err));

    /* Any node can fetch a durable snapshot, but the one that took it need not. */
    int found = untyped_query(NULL, &row, err,
                              "SELECT data_address FROM stores n, snapshots s"
                              " WHERE s.id IN ($1, $2) AND " STORE_IS_ALIVE " GROUP BY n.node_id"
                              " HAVING bool_and(s.durable OR s.node_id = n.node_id)"
                              " ORDER BY bool_or(s.node_id = n.node_id) DESC, n.node_id LIMIT 1",
                              snapshot_id, other_id);
    if (found <= 0)
        return found
                   ?: refuse(request, err, SERVICE_UNAVAILABLE,
                             "no node that can read the snapshot is alive");
    ticket.signature = signature.text;
    return link_open_store(link, request, untyped_text(row, 0, "data_address"),
                           MESSAGE_OF(snapshot_ticket, &ticket), err);
}
