/* The guest's one interface. */
#pragma once

#include "lib/error.h"

int network_set_up(struct error *err) MUST_CHECK;
/*
 * Ends every TCP connection to the outside, except the one on `kept`, with an error to its owner.
 */
int network_drop_connections(int kept, struct error *err) MUST_CHECK;
