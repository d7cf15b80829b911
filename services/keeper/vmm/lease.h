/*
 * The node's lease. A VMM runs only while the lease of the tenure that it was launched in lasts,
 * and is stopped otherwise: by then its sandbox may be given to another node.
 */
#pragma once

#include <stdint.h>

/* `until_ms` is a reading of boot_ms(). A NULL tenure changes nothing. */
void lease_extend(const char *tenure, int64_t until_ms);
/* A fiber's whole life. */
void vmms_enforce_lease_loop(void *argument);
