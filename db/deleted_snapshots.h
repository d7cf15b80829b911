/* The table `deleted_snapshots`, which the SQL function forget_snapshot fills. */
#pragma once

#include "db/results.h"

/* Deletes the rows of snapshots that are no longer the source of any sandbox. */
int db_deleted_snapshot_purge_unused(struct error *err) MUST_CHECK;
