/*
 * Starts each sandbox's operations, one at a time and in order. transitions.c decides what an
 * operation does, and this module carries that out. An operation that is sent to a node ends in
 * node_reports.c.
 */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/*
 * For each sandbox of the transaction, ends the queued operations that need no node, and sends the
 * first one that does, unless the node is still working on an earlier one.
 */
int operations_advance(struct transaction *transaction, struct error *err) MUST_CHECK;
/* Handles sandbox.requested. */
int operations_handle_request(struct bus_event *event, struct error *err);
/* Handles operation.finished, because a fork may be waiting for that sandbox. */
int operations_handle_finished(struct bus_event *event, struct error *err);
/* Advances a sandbox's operations, and sends its desired state to its node again. */
int operations_resend(const char *sandbox_id, struct error *err) MUST_CHECK;
/*
 * A periodic task that makes up for lost events. It takes the oldest operations first, so that
 * those which wait for room get it in order.
 */
int operations_retry_unfinished(struct error *err) MUST_CHECK;
