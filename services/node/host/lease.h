/*
 * The lease under which this node runs VMs. The scheduler grants it, and the keeper stops every VMM
 * when it lapses. One run of this service has one tenure: when it learns that the node has been
 * given up for lost it ends, and with it whatever was under way, and the next run salvages the
 * disks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

/* Returns once there is a lease, which is renewed from then on. */
int lease_acquire(bool leaving, struct error *err) MUST_CHECK;
const char *lease_tenure(void);
/* A reading of boot_ms(), or NO_DEADLINE. */
int64_t lease_end(void);
/* Fails if it has lapsed. */
int lease_check(struct error *err);
/* Waits, for as long as it takes, until it has not. */
int lease_await(struct error *err) MUST_CHECK;
