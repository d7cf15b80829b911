/*
 * A sandbox and its current operation as the scheduler has them in memory, and the basic changes
 * to them. Like transitions.c, report_rules.c and recovery_rules.c, this module is pure: it uses
 * neither the database nor the bus. transaction.c loads these structs and saves what has changed.
 */
#pragma once

#include "lib/id.h"
#include "schemas/codec/record.h"
#include "schemas/lifecycle.h"

#define MAX_FAILURE_SIZE 2048

/* A snapshot or a template image. Its id is empty if there is none. */
struct snapshot {
    struct id id;
    enum snapshot_type type;
};

struct operation {
    const char *id;
    enum operation_kind kind;
    enum operation_cause cause;
    enum operation_state state;
    int64_t age_ms; /* since it was queued or started */

    /* Its arguments. */
    const char *snapshot_name;   /* the id or label that a rollback or a fork names, or NULL */
    const char *closing_node_id; /* with CAUSE_CLOSING, the node that is being closed */
    bool moves;                  /* with CAUSE_CLOSING, the sandbox should run on another node */
    int64_t fork_count;

    /* These are set when it is sent to a node. */
    enum sandbox_state prior_state;
    bool starts_vm;
    struct snapshot snapshot; /* what the new VM starts from, or else what the node captures */

    bool has_children; /* a fork has recorded its children, and waits for them to start */

    /* Its outcome. */
    char error_code[64], error[MAX_FAILURE_SIZE];
    struct id result_snapshot_id;
    int64_t guest_stopped_us;
};

/* What has changed in memory since the sandbox was last saved. */
struct unsaved_changes {
    bool columns;   /* any of the sandbox's */
    bool state;     /* its state was set, perhaps to the same value */
    bool access;    /* a user has started it, which restarts its idle timers */
    bool operation; /* the operation was started, ended or queued again */
};

struct sandbox {
    const char *id, *org_id;
    struct shape shape;
    const char *network_policy; /* JSON, or NULL */
    bool is_for_build;

    enum sandbox_state state, desired;
    char failure[MAX_FAILURE_SIZE];
    int64_t revision;   /* increases with each new spec for its node */
    int64_t generation; /* increases with each new VM */
    int64_t timeline;   /* increases each time the guest goes back to an earlier state */

    struct snapshot source; /* what its next VM starts from */
    enum last_disk last_disk;

    /* These are empty unless the sandbox takes up room on a node. */
    struct id node_id, node_instance_id;
    bool node_is_closed;
    /* These describe its latest VM. */
    const char *runtime, *accelerator, *machine;

    bool auto_wake;       /* Berth paused or suspended it by itself, so any use wakes it */
    struct id wakes_with; /* it also wakes when this node opens */

    /* The oldest unfinished operation. Its kind is OP_NONE if there is none. */
    struct operation operation;
    bool has_more_operations;
    bool delete_is_queued; /* this operation or a later one is a delete */

    struct unsaved_changes unsaved;
};

/* Returns whether it was captured from a sandbox, as opposed to being a template. */
bool snapshot_is_of_sandbox(const struct snapshot *snapshot);
bool sandbox_is_on_node(const struct sandbox *sandbox);
/* Returns whether the operation has been sent to the node, whose report will end it. */
bool sandbox_awaits_node(const struct sandbox *sandbox);
/* Returns whether the node has been asked to start a VM, and has not yet answered. */
bool sandbox_awaits_new_vm(const struct sandbox *sandbox);
/* Returns whether that new VM is to replace one that the sandbox has, as in a rollback. */
bool sandbox_is_replacing_vm(const struct sandbox *sandbox);
/* Returns the desired state to send to the sandbox's node. It points into `sandbox`. */
struct sandbox_spec sandbox_spec_for_node(const struct sandbox *sandbox);
/* Sets a state that needs no further work. One without a VM takes the sandbox off its node. */
void sandbox_settle(struct sandbox *sandbox, enum sandbox_state state, const char *failure);
void sandbox_set_source(struct sandbox *sandbox, const struct snapshot *source,
                        enum last_disk last_disk);
/*
 * Starts the operation as a new revision for the sandbox's node. The sandbox is in the state
 * `interim` until the node reports `goal`. Either may be STATE_NONE for the current state.
 * `capture` is the snapshot that the node should take first, or NULL.
 */
void sandbox_send_operation(struct sandbox *sandbox, enum sandbox_state interim,
                            enum sandbox_state goal, const struct snapshot *capture);
/* Starts the operation as a new generation: the sandbox's node should run a VM from `source`. */
void sandbox_send_new_vm(struct sandbox *sandbox, enum sandbox_state interim,
                         const struct snapshot *source);
/* Takes back an operation that was sent to a node, so that it can be sent to another. */
void sandbox_requeue_operation(struct sandbox *sandbox);
/* Ends the operation in success, and settles the sandbox in `state` unless that is STATE_NONE. */
void sandbox_complete_operation(struct sandbox *sandbox, enum sandbox_state state);
/* Ends the operation with one of the API's error codes. The sandbox does not change. */
void sandbox_fail_operation(struct sandbox *sandbox, const char *error_code, const char *format,
                            ...) PRINTF(3, 4);
/* Ends an operation that the node could not carry out. `error` may be NULL. */
void sandbox_fail_operation_on_node(struct sandbox *sandbox, const char *error_code,
                                    const char *error);
/* Ends an operation for which there is no node. A sandbox that has never run fails with it. */
void sandbox_fail_placement(struct sandbox *sandbox, const char *error_code, const char *error);
/* Ends an operation because a delete is queued behind it. */
void sandbox_cancel_operation(struct sandbox *sandbox);
/* Returns whether the operation has succeeded, failed or been canceled. */
bool sandbox_operation_has_ended(const struct sandbox *sandbox);
