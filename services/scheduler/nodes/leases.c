#include "services/scheduler/nodes/leases.h"

#include "db/leases.h"
#include "db/operations.h"
#include "db/snapshots.h"
#include "services/scheduler/failure_detector.h"
#include "services/scheduler/lifecycle/operations.h"
#include "services/scheduler/placement/retry.h"

enum claim_result {
    CLAIM_ACCEPTED,
    CLAIM_IS_STALE,      /* a newer request has been recorded */
    CLAIM_NAME_IS_TAKEN, /* another host has the node's name */
};

/* Queues a wake for each sandbox that was suspended because the node became unavailable. */
static int wake_sandboxes(struct db *transaction, const char *node_id, struct error *err)
{
    AUTO_ROWS struct sandbox_to_wake *sandboxes = NULL;

    TRY(db_sandbox_list_waking_with(transaction, node_id, &sandboxes, err));
    for (size_t i = 0; i < db_row_count(sandboxes); i++) {
        struct id id = id_new("op_");
        struct scheduled_operation wake = {
            .id = id.text,
            .org_id = sandboxes[i].org_id,
            .sandbox_id = sandboxes[i].id,
            .kind = OP_WAKE,
            .cause = CAUSE_OPENING,
        };

        db_operation_schedule(transaction, &wake);
    }
    return 0;
}

/* Records a request that is more than a renewal: the node is new, or its status has changed. */
static int claim_lease(const struct lease_renewal *renewal, enum claim_result *result,
                       struct error *err)
{
    const struct lease_request *request = renewal->request;
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_ROWS struct claimed_lease_row *lease = NULL;
    struct id tenure = id_new("tenure_");

    TRY(db_begin(&transaction, err));
    TRY(db_lease_claim(transaction, renewal, tenure.text, &lease, err));
    if (!lease->host_may_have_it) {
        *result = CLAIM_NAME_IS_TAKEN;
        /* The claim itself is recorded, because it lets the other host be declared lost sooner. */
        return db_commit(&transaction, err);
    }
    if (!lease->request_is_newest) {
        *result = CLAIM_IS_STALE;
        return 0;
    }
    *result = CLAIM_ACCEPTED;
    db_lease_accept(transaction, renewal, tenure.text);
    if (lease->was_unavailable && !request->leaving && !request->fault)
        TRY(wake_sandboxes(transaction, renewal->node_id, err));
    return db_commit(&transaction, err);
}

static int move_sandbox(const char *sandbox_id, const char *node_id, struct error *err)
{
    AUTO_TRANSACTION struct transaction transaction = {0};
    struct id operation_id = id_new("op_");
    struct change *change;

    TRY(transaction_begin(&transaction, sandbox_id, NULL, &change, err));
    if (!change)
        return 0;
    db_operation_schedule_move(transaction.db, operation_id.text, sandbox_id, node_id);
    TRY(change_reload(change, err));
    TRY(operations_advance(&transaction, err));
    return transaction_commit(&transaction, err);
}

/* Starts moving the node's sandboxes. It is drained once they are gone and uploaded. */
static int drain_node(const char *node_id, bool *is_drained, struct error *err)
{
    AUTO_ROWS struct sandbox_on_node *sandboxes = NULL;
    int uploads;

    TRY(db_sandbox_list_on_node(node_id, &sandboxes, err));
    for (size_t i = 0; i < db_row_count(sandboxes); i++)
        TRY(move_sandbox(sandboxes[i].id, node_id, err));
    if (sandboxes)
        return 0;
    TRY(db_snapshot_count_pending_uploads(node_id, &uploads, err));
    *is_drained = uploads == 0;
    return 0;
}

/* `lease` is NULL if another host has the node's name. */
static void publish_grant(const struct bus_event *event, const struct renewed_lease_row *lease,
                          bool is_drained)
{
    const struct lease_request *request = event->body;
    struct lease_grant grant = {
        .incarnation = request->incarnation,
        .asked_ms = request->asked_ms,
        .tenure = lease ? lease->tenure : NULL,
        .length_ms = failure_detector_lease_ms(),
        .vacated = lease && lease->has_left && is_drained,
        .closed = lease && lease->is_closed,
    };

    bus_publish((struct publication){
        .kind = LEASE_GRANTED,
        .id = event->scope.text,
        .trace = event_trace_context(event),
        .body = MESSAGE_OF(lease_grant, &grant),
        .scope = event->scope.text,
    });
}

int leases_handle_request(struct bus_event *event, struct error *err)
{
    struct lease_renewal renewal = {
        .node_id = event->scope.text,
        .request = event->body,
        .time_us = event->envelope->time_us,
        .length_ms = failure_detector_lease_ms(),
    };
    AUTO_ROWS struct renewed_lease_row *lease = NULL;

    TRY(db_lease_renew(&renewal, &lease, err));
    if (!lease) {
        enum claim_result claim;

        TRY(claim_lease(&renewal, &claim, err));
        if (claim == CLAIM_NAME_IS_TAKEN)
            publish_grant(event, NULL, false);
        if (claim != CLAIM_ACCEPTED)
            return 0;
        TRY(db_lease_renew(&renewal, &lease, err));
        placement_retry_now();
    }
    if (!lease)
        return 0;

    /* The node gets its lease even if draining it fails. */
    bool is_drained = false;
    int status = renewal.request->leaving ? drain_node(renewal.node_id, &is_drained, err) : 0;
    publish_grant(event, lease, is_drained);
    return status;
}
