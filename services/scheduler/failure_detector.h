/*
 * Decides when a node's silence can be blamed on the node. That is only so if this scheduler, its
 * bus and its database have all worked without a break for longer than a lease.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

/* Returns 0 if leases never expire. */
int64_t failure_detector_lease_ms(void);
/* A keeper stops its VMs when its lease expires. This extra time allows for clocks and stalls. */
int64_t failure_detector_margin_ms(void);
/* Records a break, such as a write that the database refused. */
void failure_detector_reset(void);
/* Checks the bus and the database. Call it every second. */
int failure_detector_probe(struct error *err) MUST_CHECK;
/* Returns whether a node whose lease has expired may be declared lost. */
bool failure_detector_may_declare_loss(void);
/* Returns whether that has been so for long enough to have found every lost node. */
bool failure_detector_has_seen_all_losses(void);
