/*
 * Records the state that a node reports for a sandbox. That usually ends the operation in flight,
 * and lets the next one start. report_rules.c decides what a report means.
 */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/* Applies one report from the node `node_id`, unless it is stale. */
int node_reports_apply(struct change *change, const char *node_id,
                       const struct sandbox_report *report, struct error *err) MUST_CHECK;
/* Handles each event whose body is a `sandbox_report`. */
int node_reports_handle_event(struct bus_event *event, struct error *err);
