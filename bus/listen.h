/* Listening where the rest of the cluster can connect. */
#pragma once

#include "lib/error.h"
#include "lib/service/settings.h"

/*
 * Returns a listener at the setting's ADDRESS, ADDRESS:PORT or :PORT. The address is by default the
 * one from which this host reaches the bus, and the port any that is free.
 */
int bus_listen(enum setting setting, int *listener, struct error *err) MUST_CHECK;
