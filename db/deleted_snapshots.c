#include "db/deleted_snapshots.h"

#include "db/purge.h"

int db_deleted_snapshot_purge_unused(struct error *err)
{
    return db_delete_in_steps(err, "DELETE FROM deleted_snapshots WHERE " NEXT_STEP_OF(
                                       "deleted_snapshots", "NOT is_a_source(id)"));
}
