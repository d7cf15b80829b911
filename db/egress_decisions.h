/* The table `egress_decisions`: the audit log of what gateways have allowed and denied. */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"

/* Reads */

/* Lists a sandbox's records, oldest first. */
int db_egress_decision_list(const char *sandbox_id, struct db_page page, struct page_row **rows,
                            struct error *err) MUST_CHECK;

/* Writes */

/* Inserts a decision, or updates it unless the recorded one has counted more bytes. */
int db_egress_decision_record(const struct egress_decision *decision, struct error *err) MUST_CHECK;
/* Deletes all but the newest `count` decisions of a sandbox. */
int db_egress_decision_trim(const char *sandbox_id, int64_t count, struct error *err) MUST_CHECK;
