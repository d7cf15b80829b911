#include "db/scheduler/pools.h"

#include "common/template.h"

int db_pool_list_vm_kinds(const char *default_count, struct pooled_vm_kind_row **rows,
                          struct error *err)
{
    return db_query(NULL, pooled_vm_kind_row, rows, err,
                    "SELECT source, vcpu, memory_mib, disk_mib, max(source_type) source_type,"
                    "  max(minimum) minimum, max(maximum) maximum,"
                    "  bool_or(snapshot_id IS NOT NULL) is_of_snapshot"
                    " FROM " POOL_KINDS("$1") " GROUP BY 1, 2, 3, 4",
                    default_count);
}
