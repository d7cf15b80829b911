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

#define SNAPSHOT_TYPES(X) \
    X(SNAPSHOT_TYPE_TEMPLATE, "template") /* a disk that many sandboxes start from */ \
    X(SNAPSHOT_TYPE_DISK, "disk")         /* a sandbox's disk, which a new VM boots */ \
    X(SNAPSHOT_TYPE_FULL, "full")         /* its disk and memory, which a new VM restores */

enum sandbox_state { STATE_NONE, SANDBOX_STATES(ENUM_VALUE) };
enum operation_kind { OP_NONE, OPERATION_KINDS(ENUM_VALUE) };
enum operation_state { OP_STATE_NONE, OPERATION_STATES(ENUM_VALUE) };
enum snapshot_type { SNAPSHOT_TYPE_NONE, SNAPSHOT_TYPES(ENUM_VALUE) };

extern const struct enum_type sandbox_state_enum, operation_kind_enum, operation_state_enum,
    snapshot_type_enum;

/* Each returns NULL for the NONE value. */
const char *sandbox_state_name(enum sandbox_state state);
const char *operation_kind_name(enum operation_kind kind);
const char *operation_state_name(enum operation_state state);
const char *snapshot_type_name(enum snapshot_type type);

/* Each returns the NONE value if `name` is NULL or unknown. */
enum sandbox_state sandbox_state_parse(const char *name);
enum operation_kind operation_kind_parse(const char *name);
enum operation_state operation_state_parse(const char *name);
enum snapshot_type snapshot_type_parse(const char *name);

/* Whether a sandbox that has settled in this state has a VM on a node. */
bool sandbox_state_has_vm(enum sandbox_state state);
