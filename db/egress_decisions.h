/* The table `egress_decisions`: the audit log of what gateways have allowed and denied. */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"

/* Rows */

DB_ROW(denial_row,
    DB_TEXT(host)
    DB_INT(port) /* 0 for a lookup */
    DB_TEXT(protocol)
    DB_TEXT(rule));

/* Reads */

/* Lists a sandbox's records, oldest first. */
int db_egress_decision_list(const char *sandbox_id, struct db_page page, struct page_row **rows,
                            struct error *err) MUST_CHECK;
int db_egress_decision_has_denial_since(const char *sandbox_id, int64_t since_us, bool *found,
                                        struct error *err) MUST_CHECK;
/*
 * Lists each distinct denial once, oldest first. A lookup is left out if a connection to its name
 * was denied too.
 */
int db_egress_decision_list_denials(const char *sandbox_id, int64_t since_us, int64_t limit,
                                    struct denial_row **rows, struct error *err) MUST_CHECK;

/* Writes */

/* Inserts a decision, or updates it unless the recorded one has counted more bytes. */
int db_egress_decision_record(const struct egress_decision *decision, struct error *err) MUST_CHECK;
/* Deletes all but the newest `count` decisions of a sandbox. */
int db_egress_decision_trim(const char *sandbox_id, int64_t count, struct error *err) MUST_CHECK;
