/*
 * The table `org_tallies`, which counts what each organization has. The trigger `account` on
 * `sandboxes` keeps a row for each organization and server process.
 */
#pragma once

#include "db/results.h"

/* Merges the rows of server processes that have ended into each organization's row 0. */
int db_org_tally_merge_ended(struct error *err) MUST_CHECK;
