/* Giving a silent node up for lost, and what becomes of its sandboxes. */
#pragma once

#include "schemas/events.h"

/* A chore. */
int losses_check(struct error *err);
/* Whether this service has been in touch for long enough to blame a node's silence on the node. */
bool losses_are_known(void);
