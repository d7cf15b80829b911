/*
 * The first process of the PID namespace that holds the keeper's children. It keeps VMs from
 * running unsupervised: it exits with the keeper, which makes the kernel kill every VMM, and it
 * pauses them all when the lease expires, in case the keeper has hung.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/error.h"

/* Every child that the keeper forks after this is in the namespace. */
int namespace_init_start(struct error *err) MUST_CHECK;
/* Kills all of the keeper's children, and blocks until they have exited. */
void namespace_init_kill(void);

/* Sets the time, on the boot_ms() clock, at which it sends SIGSTOP to every VMM. */
void namespace_init_set_deadline(int64_t deadline_ms);
/* Returns whether it has done that since the previous call. */
bool namespace_init_has_paused_vmms(void);
