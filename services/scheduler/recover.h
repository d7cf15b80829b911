/* What becomes of a sandbox whose VM has died, or never started. */
#pragma once

#include "services/scheduler/change.h"

/* Recoveries are counted over this time, so their operations must be kept for it. */
#define RECOVERY_WINDOW "interval '10 minutes'"

/* Also ends the operation that awaits the node, if one does, as `outcome`. */
int recover_from_loss(struct change *change, const char *outcome, const char *error_code,
                      const char *cause, struct error *err) MUST_CHECK;
