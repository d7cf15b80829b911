#include "services/scheduler/retention.h"

#include "lib/postgres/query.h"
#include "lib/service/settings.h"
#include "services/scheduler/lifecycle/recovery.h"

/* However much has gathered, no statement takes long or holds many locks. */
#define AT_ONCE 500

/* The condition may use `kept`, the time for which records are. */
#define FORGET(table, condition) \
    "DELETE FROM " table " WHERE ctid = ANY (ARRAY(SELECT t.ctid FROM " table " t," \
    "  (SELECT $2::bigint * interval '1 ms' kept) setting WHERE " condition " LIMIT $1))"

/* A deleted sandbox takes its operations, sessions, ports and egress log with it. */
static const char *const deletions[] = {
    /* No key outlasts its operation, which is how a repeat is known. */
    FORGET("idempotency_keys", "created_at < now() - least(interval '24 hours', kept)"),
    FORGET("sessions", "expires_at < now()"),
    FORGET("sign_ins", "expires_at < now()"),
    FORGET("operations", "completed_at < now() - greatest(kept, " RECOVERY_WINDOW ")"),
    FORGET("sandboxes", "state = 'deleted' AND updated_at < now() - kept"),
    FORGET("deleted_snapshots", "NOT is_a_source(id)"),
    FORGET("nodes", "seen_at < now() - interval '7 days' AND used_vcpu = 0"),
    FORGET("stores", "seen_at < now() - interval '7 days'"),
};

int retention_enforce(struct error *err)
{
    for (size_t i = 0; i < COUNT(deletions); i++)
        for (int count = AT_ONCE; count == AT_ONCE;)
            TRY(count = untyped_query(NULL, NULL, err, deletions[i], DECIMAL(AT_ONCE),
                                      DECIMAL(setting_milliseconds(SETTING_KEEP_RECORDS))));
    return untyped_query(
        NULL, NULL, err,
        "WITH gone AS (DELETE FROM org_tallies WHERE process <> 0"
        "  AND process NOT IN (SELECT pid FROM pg_stat_activity) RETURNING *)"
        " INSERT INTO org_tallies AS t SELECT org_id, 0, sum(sandboxes), sum(vcpu),"
        "  sum(memory_mib) FROM gone GROUP BY org_id ORDER BY org_id"
        " ON CONFLICT (org_id, process) DO UPDATE SET"
        "  sandboxes = t.sandboxes + excluded.sandboxes, vcpu = t.vcpu + excluded.vcpu,"
        "  memory_mib = t.memory_mib + excluded.memory_mib");
}
