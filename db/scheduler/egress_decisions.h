/* The scheduler's statements on the table `egress_decisions`, the audit log of the gateways. */
#pragma once

#include "lib/postgres/query.h"
#include "schemas/codec/record.h"

/* Inserts a decision, or updates it unless the recorded one has counted more bytes. */
int db_egress_decision_record(const struct egress_decision *decision, struct error *err) MUST_CHECK;
/* Deletes all but the newest `count` decisions of a sandbox. */
int db_egress_decision_trim(const char *sandbox_id, int64_t count, struct error *err) MUST_CHECK;
