/*
 * Keeps each sandbox's network policy in force, with one actor for each VM.
 *
 * The node sends a policy in vm.claimed, and the gateway holds it under a lease that each
 * node.reported renews. When the lease expires, the gateway denies all of the sandbox's traffic,
 * because it may have missed a newer policy. This is not the node's lease from the scheduler.
 */
#pragma once

#include "schemas/events.h"

/* Publishes gateway.started, which makes the node send vm.claimed again for each of its VMs. */
void enforcer_announce_start(void);
/* Cancels the flows of each sandbox whose lease expires. Never returns. */
void enforcer_run_lease_checks(void);

/* Handles vm.claimed and vm.released. */
int enforcer_handle_vm_event(struct bus_event *event, struct error *err);
/* Handles node.reported: renews the leases, and makes up for any VM event that was lost. */
int enforcer_handle_node_report(struct bus_event *event, struct error *err);
/* Handles credential.sealed. */
int enforcer_handle_credential(struct bus_event *event, struct error *err);
/* Handles network.queried, by publishing the sandbox's traffic counters. */
int enforcer_handle_totals_query(struct bus_event *event, struct error *err);
