/* The scheduler's statement on the table `pools`. */
#pragma once

#include "lib/postgres/query.h"
#include "schemas/lifecycle.h"

DB_ROW(pooled_vm_kind_row,
    DB_TEXT(source)
    DB_ENUM(source_type, snapshot_type)
    DB_INT(vcpu)
    DB_INT(memory_mib)
    DB_INT(disk_mib)
    DB_INT(minimum)
    DB_INT(maximum)
    DB_BOOL(is_of_snapshot));

/*
 * Lists the kinds of VM that pools ask for. Pools of one kind, such as those of two tags of one
 * release, share their VMs. `default_count` is the size of the default template's pool.
 */
int db_pool_list_vm_kinds(const char *default_count, struct pooled_vm_kind_row **rows,
                          struct error *err) MUST_CHECK;
