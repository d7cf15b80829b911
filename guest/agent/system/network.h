/* Configures the guest's only network interface. */
#pragma once

#include "lib/error.h"

int network_set_up(struct error *err) MUST_CHECK;
/* Resets every TCP connection that leaves the guest, except the one on the socket `kept`. */
int network_reset_connections(int kept, struct error *err) MUST_CHECK;
