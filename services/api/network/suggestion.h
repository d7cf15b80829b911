/* Suggests what to allow after a denial, for the command line's hint and the console's button. */
#pragma once

#include "db/egress_decisions.h"

/*
 * Returns the narrowest host that would allow what was denied, or NULL if none would. The caller
 * frees it. The sandbox's policy may still refuse the edit; see policy_edit.h.
 */
char *suggest_host_to_allow(const struct denial_row *denial);
