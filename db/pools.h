/* The table `pools`: the warm pools that operators have configured. */
#pragma once

#include "db/results.h"
#include "schemas/lifecycle.h"

/* Rows */

DB_ROW(pooled_vm_kind_row,
    DB_TEXT(source)
    DB_ENUM(source_type, snapshot_type)
    DB_INT(vcpu)
    DB_INT(memory_mib)
    DB_INT(disk_mib)
    DB_INT(minimum)
    DB_INT(maximum)
    DB_BOOL(is_of_snapshot));

/* Reads */

int db_pool_view(const char *id, json_t **view, struct error *err) MUST_CHECK;
/* The listing includes the default pool, which has no row, if `default_size` is not 0. */
int db_pool_list(int64_t default_size, struct db_page page, struct page_row **rows,
                 struct error *err) MUST_CHECK;
/*
 * Lists the kinds of VM that pools ask for. Pools of one kind, such as those of two tags of one
 * release, share their VMs. `default_count` is the size of the default template's pool.
 */
int db_pool_list_vm_kinds(const char *default_count, struct pooled_vm_kind_row **rows,
                          struct error *err) MUST_CHECK;

/* Writes */

/*
 * Inserts a pool, or changes its size. `columns` is an object that says what its VMs are: `org_id`,
 * then `snapshot_id` or `name` with `tag` or `digest`, and any of `vcpu`, `memory_mib`, `disk_mib`.
 */
int db_pool_upsert(const char *id, const json_t *columns, int64_t minimum, int64_t maximum,
                   struct error *err) MUST_CHECK;
int db_pool_delete(const char *id, bool *deleted, struct error *err) MUST_CHECK;
