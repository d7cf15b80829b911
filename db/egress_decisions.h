/* The table `egress_decisions`: the audit log of what gateways have allowed and denied. */
#pragma once

#include "db/results.h"

/* Lists a sandbox's records, oldest first. */
int db_egress_decision_list(const char *sandbox_id, struct db_page page, struct page_row **rows,
                            struct error *err) MUST_CHECK;
