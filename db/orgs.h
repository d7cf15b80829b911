/* The table `orgs`: organizations and their limits. An `org` is an organization's id or name. */
#pragma once

#include "db/results.h"

DB_ROW(storage_limit_row, DB_INT(max_stored_gib));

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

int db_org_find(const char *org, struct id *id, struct error *err) MUST_CHECK;
int db_org_list(struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;
/* Gives a row only if the organization's snapshots have reached its limit of storage. */
int db_org_find_full_storage(const char *id, struct storage_limit_row **row, struct error *err)
    MUST_CHECK;
