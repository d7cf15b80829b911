/* Opens a listening socket at an address that the rest of the cluster can reach. */
#pragma once

#include "lib/error.h"
#include "lib/service/settings.h"

/*
 * Listens at the setting's ADDRESS, ADDRESS:PORT or :PORT. The default address is the one from
 * which this host reaches the bus, and the default port is any free one.
 */
int bus_listen(enum setting setting, int *listener, struct error *err) MUST_CHECK;
