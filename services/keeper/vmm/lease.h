/*
 * The keeper's copy of the node's lease. A VMM may run only while the lease is valid, because once
 * it has expired the scheduler may give the VM's sandbox to another node.
 *
 * A tenure is one unbroken series of lease renewals. The scheduler starts a new tenure after it has
 * declared the node lost, and a VMM from an earlier tenure never runs again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Extends the lease, or replaces it if the tenure is new. `until_ms` is on the boot_ms() clock.
 * Does nothing if `tenure` is NULL.
 */
void lease_extend(const char *tenure, int64_t until_ms);
/* Returns whether a VMM of that tenure may run at `time_ms`. An empty tenure needs no lease. */
bool lease_allows(const char *tenure, int64_t time_ms);
/* Waits until lease_allows may have a different result than it had at `time_ms`. */
void lease_wait_for_change(int64_t time_ms);
