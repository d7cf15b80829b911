/* The scheduler's statements on the table `orgs`, which check quotas. */
#pragma once

#include "lib/postgres/query.h"

/* A maximum of -1 means that there is no limit. */
DB_ROW(org_vm_quota_row,
    DB_INT(max_vcpu)
    DB_INT(used_vcpu)
    DB_INT(max_memory_mib)
    DB_INT(used_memory_mib));

DB_ROW(org_refusal_row, DB_TEXT(reason));

/* Locks the organization, and then reads its limits and what its VMs use. */
int db_org_lock_vm_quota(struct db *transaction, const char *id, struct org_vm_quota_row **row,
                         struct error *err) MUST_CHECK;
/*
 * Gives the reason why the organization may not have `count` more sandboxes, or NULL if it may.
 * Locks the organization if it has such a limit.
 */
int db_org_check_sandbox_quota(struct db *transaction, const char *id, int64_t count,
                               struct org_refusal_row **refusal, struct error *err) MUST_CHECK;
