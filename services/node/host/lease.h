/*
 * The lease under which this node runs VMs. The scheduler grants it, monitor/lease_renewal.c renews
 * it, and the keeper stops every VMM when it expires.
 *
 * A tenure is one unbroken series of renewals. The scheduler starts a new tenure after it has
 * declared the node lost. An instance of this service has only one tenure: it exits when the tenure
 * changes, and the next instance salvages the disks of the old VMs.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

/* Returns the tenure's id, which is empty until the first grant. */
const char *lease_tenure(void);
/* Returns when the lease expires, on the boot_ms() clock, or NO_DEADLINE. */
int64_t lease_end(void);
/* Fails with -ENOLINK if there is no valid lease. */
int lease_check(struct error *err);
/* Waits, with no timeout, until there is a valid lease. */
int lease_await(struct error *err) MUST_CHECK;

void lease_set_tenure(const char *tenure);
/* Moves the expiry to `end_ms`. A lease that has an expiry is never shortened. */
void lease_set_end(int64_t end_ms);
