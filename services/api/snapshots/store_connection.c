#include "services/api/snapshots/store_connection.h"

#include "common/security/ticket.h"
#include "db/snapshots.h"
#include "db/stores.h"

static int check_snapshot(struct request *request, const char *id, struct error *err)
{
    AUTO_ROWS struct snapshot_state_row *snapshot = NULL;

    if (text_is_name(id))
        TRY(db_snapshot_get_state(request->org_id.text, id, &snapshot, err));
    if (!snapshot)
        return refuse(request, err, NOT_FOUND, "there is no snapshot %s", id);
    if (!snapshot->is_ready)
        return refuse(request, err, CONFLICT, "snapshot %s is %s", id, snapshot->state);
    return 0;
}

int store_connection_open(struct agent_connection *connection, struct request *request,
                          const char *snapshot_id, const char *other_id, struct error *err)
{
    struct snapshot_ticket ticket = {snapshot_id, other_id, wall_us() + TICKET_LIFETIME_US};
    struct digest signature = snapshot_ticket_signature(&ticket);
    AUTO_ROWS struct store_address_row *store = NULL;

    TRY(check_snapshot(request, snapshot_id, err));
    if (other_id)
        TRY(check_snapshot(request, other_id, err));
    TRY(request_reserve(request, SNAPSHOT_READS, 1, err));

    TRY(db_store_find_for_snapshots(snapshot_id, other_id, &store, err));
    if (!store)
        return refuse(request, err, SERVICE_UNAVAILABLE,
                      "no node that can read the snapshot is alive");
    ticket.signature = signature.text;
    return agent_connection_open_store(connection, request, store->data_address,
                                       MESSAGE_OF(snapshot_ticket, &ticket), err);
}
