/*
 * The vocabulary of a sandbox's lifecycle: its states, the operations that change them, and the
 * types of snapshot. Code uses the enums. The names appear only in events, the database and the
 * HTTP API, and are stored, so they never change.
 */
#pragma once

#include <stdbool.h>

#include "lib/enum.h"

#define SANDBOX_STATES(X) \
    X(STATE_CREATING, "creating") \
    X(STATE_STARTING, "starting") \
    X(STATE_RUNNING, "running") \
    X(STATE_PAUSING, "pausing") \
    X(STATE_PAUSED, "paused") \
    X(STATE_RESUMING, "resuming") \
    X(STATE_SUSPENDING, "suspending") \
    X(STATE_SUSPENDED, "suspended") \
    X(STATE_RESTORING, "restoring") \
    X(STATE_STOPPING, "stopping") \
    X(STATE_STOPPED, "stopped") \
    X(STATE_FAILED, "failed") \
    X(STATE_DELETING, "deleting") \
    X(STATE_DELETED, "deleted")

/*
 * services/scheduler/lifecycle/transitions.c says what each does. OP_RESUME is the same as OP_WAKE.
 * OP_RESTORE is too, but also applies to a failed sandbox. Going back to a checkpoint is
 * OP_ROLLBACK.
 */
#define OPERATION_KINDS(X) \
    X(OP_CREATE, "create_sandbox") \
    X(OP_DELETE, "delete_sandbox") \
    X(OP_PAUSE, "pause_sandbox") \
    X(OP_SUSPEND, "suspend_sandbox") \
    X(OP_WAKE, "wake_sandbox") \
    X(OP_RESUME, "resume_sandbox") \
    X(OP_RESTORE, "restore_sandbox") \
    X(OP_STOP, "stop_sandbox") \
    X(OP_KILL, "kill_sandbox") \
    X(OP_START, "start_sandbox") \
    X(OP_CHECKPOINT, "checkpoint_sandbox") \
    X(OP_ROLLBACK, "rollback_sandbox") \
    X(OP_FORK, "fork_sandbox") \
    X(OP_UPDATE, "update_sandbox") \
    X(OP_ENABLE_SNAPSHOTS, "enable_sandbox_snapshots") \
    X(OP_DISABLE_SNAPSHOTS, "disable_sandbox_snapshots")

#define OPERATION_STATES(X) \
    X(OP_STATE_QUEUED, "queued") \
    X(OP_STATE_RUNNING, "running") \
    X(OP_STATE_SUCCEEDED, "succeeded") \
    X(OP_STATE_FAILED, "failed") \
    X(OP_STATE_CANCELED, "canceled")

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

#define SNAPSHOT_TYPES(X) \
    X(SNAPSHOT_TYPE_TEMPLATE, "template") /* a disk that many sandboxes start from */ \
    X(SNAPSHOT_TYPE_DISK, "disk")         /* a sandbox's disk, which a new VM boots */ \
    X(SNAPSHOT_TYPE_FULL, "full")         /* its disk and memory, which a new VM restores */

/* What has become of the disk of a sandbox's VM that ended unexpectedly. */
#define LAST_DISK_VALUES(X) \
    X(LAST_DISK_KEPT, "kept")       /* it is the sandbox's source; the end is not yet reported */ \
    X(LAST_DISK_MISSING, "missing") /* the sandbox had to be recovered without it */

enum sandbox_state { STATE_NONE, SANDBOX_STATES(ENUM_VALUE) };
enum operation_kind { OP_NONE, OPERATION_KINDS(ENUM_VALUE) };
enum operation_state { OP_STATE_NONE, OPERATION_STATES(ENUM_VALUE) };
enum operation_cause { CAUSE_NONE, OPERATION_CAUSES(ENUM_VALUE) };
enum snapshot_type { SNAPSHOT_TYPE_NONE, SNAPSHOT_TYPES(ENUM_VALUE) };
enum last_disk { LAST_DISK_NONE, LAST_DISK_VALUES(ENUM_VALUE) };

extern const struct enum_type sandbox_state_enum, operation_kind_enum, operation_state_enum,
    operation_cause_enum, snapshot_type_enum, last_disk_enum;

/* Each returns NULL for the NONE value. */
const char *sandbox_state_name(enum sandbox_state state);
const char *operation_kind_name(enum operation_kind kind);
const char *operation_state_name(enum operation_state state);
const char *operation_cause_name(enum operation_cause cause);
const char *snapshot_type_name(enum snapshot_type type);
const char *last_disk_name(enum last_disk last_disk);

/* Each returns the NONE value if `name` is NULL or unknown. */
enum sandbox_state sandbox_state_parse(const char *name);
enum operation_kind operation_kind_parse(const char *name);
enum operation_state operation_state_parse(const char *name);
enum snapshot_type snapshot_type_parse(const char *name);

/* Whether a sandbox that has settled in this state has a VM on a node. */
bool sandbox_state_has_vm(enum sandbox_state state);
