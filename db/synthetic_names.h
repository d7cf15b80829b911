/* The table `synthetic_names`: the names behind the addresses that gateways give to guests. */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"

/* Rows */

DB_ROW(synthetic_name_row, DB_TEXT(name));

/* Reads */

int db_synthetic_name_find(const char *org_id, int64_t address, struct synthetic_name_row **row,
                           struct error *err) MUST_CHECK;

/* Writes */

int db_synthetic_name_record(const char *org_id, const struct synthetic_name *name,
                             struct error *err) MUST_CHECK;
/* Deletes all but the newest `count` names of an organization. */
int db_synthetic_name_trim(const char *org_id, int64_t count, struct error *err) MUST_CHECK;
