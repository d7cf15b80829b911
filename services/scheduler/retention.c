#include "services/scheduler/retention.h"

#include <sys/param.h>

#include "db/deleted_snapshots.h"
#include "db/idempotency_keys.h"
#include "db/nodes.h"
#include "db/operations.h"
#include "db/org_tallies.h"
#include "db/sandboxes.h"
#include "db/sessions.h"
#include "db/sign_ins.h"
#include "db/stores.h"
#include "lib/service/settings.h"
#include "services/scheduler/lifecycle/recovery_rules.h"

#define IDEMPOTENCY_KEY_LIFETIME "24 hours"

int retention_delete_old_records(struct error *err)
{
    int64_t max_age_ms = setting_milliseconds(SETTING_KEEP_RECORDS);

    /* A repeated request is recognized by its operation, so no key may outlive that. */
    TRY(db_idempotency_key_purge_expired(IDEMPOTENCY_KEY_LIFETIME, max_age_ms, err));
    TRY(db_session_purge_expired(err));
    TRY(db_sign_in_purge_expired(err));
    /* Recent recoveries are counted from their operations. */
    TRY(db_operation_purge_finished(MAX(max_age_ms, RECOVERY_WINDOW), err));
    TRY(db_sandbox_purge_deleted(max_age_ms, err));
    TRY(db_deleted_snapshot_purge_unused(err));
    TRY(db_node_purge_silent(err));
    TRY(db_store_purge_silent(err));
    return db_org_tally_merge_ended(err);
}
