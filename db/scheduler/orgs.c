#include "db/scheduler/orgs.h"

int db_org_lock_vm_quota(struct db *transaction, const char *id, struct org_vm_quota_row **row,
                         struct error *err)
{
    /* A single statement would see the usage as it was before it waited for the lock. */
    db_defer(transaction, "SELECT FROM orgs WHERE id = $1 FOR NO KEY UPDATE", id);
    return db_query(transaction, org_vm_quota_row, row, err,
                    "SELECT coalesce(max_vcpu, -1) max_vcpu, used.vcpu::bigint used_vcpu,"
                    "  coalesce(max_memory_mib, -1) max_memory_mib,"
                    "  used.memory_mib::bigint used_memory_mib"
                    " FROM orgs, org_usage(id) used WHERE id = $1",
                    id);
}

int db_org_check_sandbox_quota(struct db *transaction, const char *id, int64_t count,
                               struct org_refusal_row **refusal, struct error *err)
{
    return db_query(transaction, org_refusal_row, refusal, err,
                    "SELECT reason FROM sandbox_quota_refusal($1, $2) reason"
                    " WHERE reason IS NOT NULL",
                    id, DECIMAL(count));
}
