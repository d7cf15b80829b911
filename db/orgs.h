/* The table `orgs`: organizations and their limits. An `org` is an organization's id or name. */
#pragma once

#include "db/results.h"

/* Rows */

DB_ROW(storage_limit_row, DB_INT(max_stored_gib));

/* A maximum of -1 means that there is no limit. */
DB_ROW(org_vm_quota_row,
    DB_INT(max_vcpu)
    DB_INT(used_vcpu)
    DB_INT(max_memory_mib)
    DB_INT(used_memory_mib));

DB_ROW(org_refusal_row, DB_TEXT(reason));

/* Reads */

int db_org_find(const char *org, struct id *id, struct error *err) MUST_CHECK;
int db_org_list(struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;
/* Gives a row only if the organization's snapshots have reached its limit of storage. */
int db_org_find_full_storage(const char *id, struct storage_limit_row **row, struct error *err)
    MUST_CHECK;
/* Locks the organization, and then reads its limits and what its VMs use. */
int db_org_lock_vm_quota(struct db *transaction, const char *id, struct org_vm_quota_row **row,
                         struct error *err) MUST_CHECK;
/*
 * Gives the reason why the organization may not have `count` more sandboxes, or NULL if it may.
 * Locks the organization if it has such a limit.
 */
int db_org_check_sandbox_quota(struct db *transaction, const char *id, int64_t count,
                               struct org_refusal_row **refusal, struct error *err) MUST_CHECK;

/* Writes */

/* Inserts the organization named "default", unless it exists. */
int db_org_insert_default(const char *id, struct error *err) MUST_CHECK;
/*
 * `limits` is an object whose keys are columns, and in which null means no limit. The view is NULL
 * if the name is taken.
 */
int db_org_insert(const char *id, const char *name, const json_t *limits, json_t **view,
                  struct error *err) MUST_CHECK;
/* Changes only the limits that are given. */
int db_org_set_limits(const char *org, const json_t *limits, json_t **view, struct error *err)
    MUST_CHECK;
