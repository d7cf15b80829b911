/* Values that the scheduler stores about operations and sandboxes. Their names never change. */
#pragma once

#include "lib/enum.h"

/* Why Berth started an operation by itself. CAUSE_NONE means that a user asked for it. */
#define OPERATION_CAUSES(X) \
    X(CAUSE_IDLE, "idle")           /* a stage of the idle policy is due */ \
    X(CAUSE_LIFETIME, "lifetime")   /* the sandbox has reached its max_lifetime */ \
    X(CAUSE_TERM, "term")           /* it has run for as long as its E2B timeout allows */ \
    X(CAUSE_RETENTION, "retention") /* it has been suspended or stopped for too long */ \
    X(CAUSE_ROLLING, "rolling")     /* a rolling checkpoint is due */ \
    X(CAUSE_CLOSING, "closing")     /* its node is being closed or drained */ \
    X(CAUSE_OPENING, "opening")     /* it can run again after that */ \
    X(CAUSE_RECOVERY, "recovery")   /* its VM has ended unexpectedly */

/* What has become of the disk of a sandbox's VM that ended unexpectedly. */
#define LAST_DISK_VALUES(X) \
    X(LAST_DISK_KEPT, "kept")       /* it is the sandbox's source; the end is not yet reported */ \
    X(LAST_DISK_MISSING, "missing") /* the sandbox had to be recovered without it */

enum operation_cause { CAUSE_NONE, OPERATION_CAUSES(ENUM_VALUE) };
enum last_disk { LAST_DISK_NONE, LAST_DISK_VALUES(ENUM_VALUE) };

extern const struct enum_type operation_cause_enum, last_disk_enum;

/* Each returns NULL for the NONE value. */
const char *operation_cause_name(enum operation_cause cause);
const char *last_disk_name(enum last_disk last_disk);
