#include "services/scheduler/nodes/node_failure.h"

#include "db/leases.h"
#include "lib/log.h"
#include "services/scheduler/failure_detector.h"
#include "services/scheduler/lifecycle/operations.h"
#include "services/scheduler/lifecycle/recovery.h"

static int declare_lost_nodes(struct error *err)
{
    AUTO_ROWS struct id_value_row *nodes = NULL;
    struct id tenure = id_new("tenure_");

    TRY(db_lease_mark_expired_as_lost(failure_detector_lease_ms(), failure_detector_margin_ms(),
                                      tenure.text, &nodes, err));
    for (size_t i = 0; i < db_row_count(nodes); i++) {
        log_warning("node %s is declared lost, because its lease has expired", nodes[i].id);
        bus_publish((struct publication){NODE_LOST, nodes[i].id, .body = MESSAGE(announcement)});
    }
    return 0;
}

static int recover_sandbox(const char *sandbox_id, struct error *err)
{
    AUTO_TRANSACTION struct transaction transaction = {0};
    struct change *change;
    bool is_lost = false;

    TRY(transaction_begin(&transaction, sandbox_id, NULL, &change, err));
    if (change)
        TRY(db_lease_is_lost(transaction.db, change->sandbox.node_id.text, &is_lost, err));
    /* A node that has come back meanwhile reports by itself that the VM is gone. */
    if (!is_lost)
        return 0;
    TRY(recovery_from_node_loss(change, err));
    TRY(operations_advance(&transaction, err));
    return transaction_commit(&transaction, err);
}

int node_failure_check(struct error *err)
{
    AUTO_ROWS struct id_value_row *sandboxes = NULL;

    if (failure_detector_lease_ms() == 0)
        return 0;
    TRY(failure_detector_probe(err));
    if (failure_detector_may_declare_loss() && declare_lost_nodes(err) < 0) {
        /* If the database cannot be written, no node was able to renew its lease either. */
        failure_detector_reset();
        return failed(err);
    }
    TRY(db_sandbox_list_on_lost_nodes(&sandboxes, err));
    for (size_t i = 0; i < db_row_count(sandboxes); i++)
        if (recover_sandbox(sandboxes[i].id, err) < 0)
            log_warning("%s: %s", sandboxes[i].id, err->message);
    return 0;
}
