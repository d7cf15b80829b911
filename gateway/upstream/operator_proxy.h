/* The proxy that the operator has set for all sandboxes on this node, and its exceptions. */
#pragma once

#include "common/network/proxy.h"

/* Reads the settings. Call it once, at startup. */
int operator_proxy_init(struct error *err) MUST_CHECK;
/* Returns NULL if there is none. */
const struct proxy *operator_proxy(void);
/* Like operator_proxy, but also NULL if the target is to be reached directly. */
const struct proxy *operator_proxy_for(const struct endpoint *target);
