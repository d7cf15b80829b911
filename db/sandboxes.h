/*
 * The table `sandboxes`, with every statement that writes to it. More reads are in sandbox_views.h
 * and sandbox_deadlines.h. A deleted sandbox keeps its row for a while, but counts as not found.
 */
#pragma once

#include "db/parameters.h"
#include "db/results.h"
#include "db/sandbox_deadlines.h"
#include "schemas/codec/record.h"
#include "schemas/lifecycle.h"
#include "schemas/timer_action.h"

/* The next four are expressions on a row `s` of `sandboxes`. */

/* A member of its idle stage. NULL unless there is only one stage, on the access_idle clock. */
#define SANDBOX_SOLE_IDLE_STAGE(member) \
    "CASE WHEN jsonb_path_query_array(s.idle_policy, '$.stages[*].clock') = '[\"access_idle\"]'" \
    " THEN s.idle_policy #>> '{stages,0," member "}' END"
/* The timeout of that stage, as text such as "1.5s". */
#define SANDBOX_IDLE_TIMEOUT \
    "trim_scale((" SANDBOX_SOLE_IDLE_STAGE("at_ms") ")::numeric / 1000) || 's'"
/* When its term, its lifetime or a stage of its idle policy next ends. */
#define SANDBOX_EXPIRES_AT \
    "least(s.term_ends_at, " LIFETIME_ENDS_AT ", (SELECT min(" STAGE_DUE_AT ") FROM " IDLE_STAGES \
    " WHERE " STAGE_APPLIES "))"
/* Whether it runs or is about to. E2B's clients see any other sandbox as paused. */
#define SANDBOX_SHOULD_RUN "(desired = 'running' AND s.state <> 'failed')"

/* Rows */

/* How long a sandbox may run however much it is used, and what happens then. */
struct sandbox_term {
    int64_t length_ms;
    enum timer_action action; /* delete, suspend or stop */
    int64_t retention_ms;     /* how long it is kept once suspended or stopped; 0 for no limit */
};

/* Unless noted, a pointer may be NULL for the column's default. */
struct new_sandbox {
    const char *id, *org_id, *operation_id; /* required */
    const char *name, *template;
    bool unique_name;            /* refuse it if another sandbox has the name */
    const char *template_digest; /* without "sha256:" */
    const char *source;          /* required: the image or snapshot that it starts from */
    enum snapshot_type source_type;
    struct shape shape;
    const json_t *env, *metadata, *idle_policy, *network_policy, *e2b;
    int64_t max_lifetime_ms; /* 0 for no limit */
    const struct sandbox_term *term;
    const char *attempt_id; /* required: the build attempt that owns it, or "" */
};

DB_ROW(sandbox_refusal_row,
    DB_TEXT(quota) /* says which limit is reached */
    DB_BOOL(name_is_taken));

DB_ROW(idle_timeout_row,
    DB_JSON(item)); /* NULL if the policy is not a single stage on the access clock */

DB_ROW(sandbox_location_row,
    DB_ENUM(state, sandbox_state)
    DB_ENUM(desired, sandbox_state)
    DB_TEXT(failure)
    DB_INT(generation)
    DB_INT(timeline)
    DB_JSON(env)
    DB_TEXT(node_id)
    DB_TEXT(data_address)
    DB_BOOL(wakes_on_access)
    DB_BOOL(wakes_on_command)
    DB_BOOL(was_interrupted) /* its last operation was a drain's, a shutdown's or a recovery */
    DB_BOOL(auto_wake)    /* Berth itself paused or suspended it, or is doing so */
    DB_TEXT(waking_id)); /* the first unfinished operation that will make it run */

DB_ROW(sandbox_rewind_row,
    DB_TEXT(recovery_cause)); /* NULL for a rollback */

DB_ROW(sandbox_policy_row, DB_TEXT(network_policy));

/* A sandbox with its node and its oldest unfinished operation, whose columns start with op_. */
DB_ROW(sandbox_lifecycle_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_TEXT(parent_id)
    DB_ENUM(state, sandbox_state)
    DB_ENUM(desired, sandbox_state)
    DB_TEXT(failure)
    DB_INT(revision)
    DB_INT(generation)
    DB_INT(timeline)
    DB_TEXT(node_id)
    DB_TEXT(runtime)
    DB_TEXT(accelerator)
    DB_TEXT(machine)
    DB_TEXT(source)
    DB_ENUM(source_type, snapshot_type)
    DB_ENUM(last_disk, last_disk)
    DB_INT(vcpu)
    DB_INT(memory_mib)
    DB_INT(disk_mib)
    DB_TEXT(network_policy)
    DB_TEXT(wakes_with)
    DB_TEXT(term_ends_at)
    DB_TEXT(node_instance_id)
    DB_BOOL(auto_wake)
    DB_BOOL(is_for_build)
    DB_BOOL(org_has_quota)
    DB_BOOL(node_is_alive)
    DB_BOOL(node_is_closed)
    DB_BOOL(has_more_operations)
    DB_BOOL(delete_is_queued)
    DB_TEXT(op_id)
    DB_ENUM(op_kind, operation_kind)
    DB_ENUM(op_cause, operation_cause)
    DB_ENUM(op_state, operation_state)
    DB_ENUM(op_prior_state, sandbox_state)
    DB_TEXT(op_snapshot_id)
    DB_ENUM(op_snapshot_type, snapshot_type)
    DB_INT(op_age_ms)
    DB_TEXT(op_snapshot_name)
    DB_JSON(op_policy_edit)
    DB_BOOL(op_policy_has_changed) /* it is neither the one that is expected nor the new one */
    DB_TEXT(op_unique_name)
    DB_TEXT(op_closing_node_id)
    DB_INT(op_fork_count)
    DB_BOOL(op_activates)
    DB_BOOL(op_moves)
    DB_BOOL(op_has_children));

/* New values for the columns that the lifecycle owns. Empty text means NULL. */
struct sandbox_lifecycle_update {
    const char *id;
    enum sandbox_state state, desired;
    const char *failure;
    int64_t revision, generation, timeline;
    const char *node_id, *runtime, *accelerator, *machine;
    const char *source;
    enum snapshot_type source_type;
    enum last_disk last_disk;
    bool auto_wake;
    const char *wakes_with;
    bool sets_updated_at, restarts_idle_timers;
};

/* What the column `recovery` tells the sandbox's user. */
struct sandbox_recovery_note {
    const char *cause, *source, *lost, *snapshot_id;
};

DB_ROW(sandbox_on_node,
    DB_TEXT(id)
    DB_INT(generation)
    DB_INT(revision)
    DB_BOOL(is_in_desired_state));

DB_ROW(sandbox_to_wake,
    DB_TEXT(id)
    DB_TEXT(org_id));

DB_ROW(forked_sandbox,
    DB_TEXT(id)
    DB_BOOL(has_delete_operation));

/* Reads */

int db_sandbox_exists(const char *org_id, const char *id, bool *exists, struct error *err)
    MUST_CHECK;
int db_sandbox_exists_or_was_deleted(const char *org_id, const char *id, bool *exists,
                                     struct error *err) MUST_CHECK;
/* Finds out whether the sandbox exists and its metadata has that value under that key. */
int db_sandbox_has_metadata(const char *org_id, const char *id, const char *key, const char *value,
                            bool *matches, struct error *err) MUST_CHECK;
/* Reads where the sandbox runs or, if it does not run, whether a request may wake it. */
int db_sandbox_locate(const char *org_id, const char *id, struct sandbox_location_row **row,
                      struct error *err) MUST_CHECK;
/* Finds the latest recovery or rollback. */
int db_sandbox_find_last_rewind(const char *id, struct sandbox_rewind_row **row, struct error *err)
    MUST_CHECK;
int db_sandbox_get_network_policy(const char *org_id, const char *id,
                                  struct sandbox_policy_row **row, struct error *err) MUST_CHECK;
/* Gives microseconds since the epoch, or 0 if there is no such row. */
int db_sandbox_get_creation_time(const char *id, int64_t *created_us, struct error *err) MUST_CHECK;
/* Reads a sandbox that the transaction has locked. */
int db_sandbox_load_lifecycle(struct db *transaction, const char *id,
                              struct sandbox_lifecycle_row **row, struct error *err) MUST_CHECK;
/* Waits for the lock on a sandbox's row, and reads it. `*row` is NULL if there is none. */
int db_sandbox_lock_lifecycle(struct db *transaction, const char *id,
                              struct sandbox_lifecycle_row **row, struct error *err) MUST_CHECK;
/* Locks and reads those of the sandboxes that no other transaction has locked. Never waits. */
int db_sandbox_try_lock_lifecycles(struct db *transaction, const char *const *ids,
                                   struct sandbox_lifecycle_row **rows, struct error *err)
    MUST_CHECK;
/* Lists the children of a fork operation that have not been deleted. */
int db_sandbox_list_children(struct db *transaction, const char *fork_id,
                             struct forked_sandbox **children, struct error *err) MUST_CHECK;
int db_sandbox_list_on_node(const char *node_id, struct sandbox_on_node **rows, struct error *err)
    MUST_CHECK;
int db_sandbox_list_on_lost_nodes(struct id_value_row **rows, struct error *err) MUST_CHECK;
/* Lists the suspended sandboxes that should wake when the node opens, and have no operation. */
int db_sandbox_list_waking_with(struct db *transaction, const char *node_id,
                                struct sandbox_to_wake **rows, struct error *err) MUST_CHECK;
/* Lists the sandboxes of build attempts that have ended, unless they are being deleted. */
int db_sandbox_list_left_by_builds(struct id_value_row **rows, struct error *err) MUST_CHECK;

/* Writes */

/*
 * Inserts a sandbox and its create operation, unless the id exists. Concurrent calls are batched.
 * Gives a row that says why if it was refused.
 */
int db_sandbox_insert(const struct new_sandbox *sandbox, struct sandbox_refusal_row **refusal,
                      struct error *err) MUST_CHECK;
/*
 * Moves idle clocks forward. `uses` is an array of {id, access, command}. Each clock that is given
 * is set to at least that many milliseconds from now.
 */
int db_sandbox_record_uses(const json_t *uses, struct error *err) MUST_CHECK;
/* Changes the timeout of a one-stage idle policy, and restarts its clock. */
int db_sandbox_set_idle_timeout(const char *org_id, const char *id, int64_t timeout_ms,
                                struct idle_timeout_row **row, struct error *err) MUST_CHECK;
/* Starts a new term if SANDBOX_SHOULD_RUN. Without `may_shorten`, only if it would end later. */
int db_sandbox_restart_term(const char *org_id, const char *id, int64_t length_ms, bool may_shorten,
                            bool *changed, struct error *err) MUST_CHECK;
/* A retention of 0 keeps the sandbox indefinitely. */
int db_sandbox_set_retention(const char *id, int64_t retention_ms, struct error *err) MUST_CHECK;
/* Adds a row to `updates`, for db_sandbox_save_lifecycles. */
void db_sandbox_add_lifecycle_update(struct db_records *updates,
                                     const struct sandbox_lifecycle_update *update);
/* Writes the updates, if there are any. This is the only statement that changes a state. */
void db_sandbox_save_lifecycles(struct db *transaction, struct db_records *updates);
/*
 * Tells whether another sandbox of its organization has the name. Until the transaction ends,
 * others that want the name to be unique wait.
 */
int db_sandbox_name_is_taken(struct db *transaction, const char *id, const char *name,
                             bool *is_taken, struct error *err) MUST_CHECK;
/*
 * Sets the columns that are named in an operation's arguments; a null one gets its default.
 * Changes nothing, and sets `*applied` to false, if that would resize a sandbox that is not
 * stopped.
 */
int db_sandbox_apply_arguments(struct db *transaction, const char *id, const char *operation_id,
                               bool *applied, struct error *err) MUST_CHECK;
void db_sandbox_set_network_policy(struct db *transaction, const char *id, const json_t *policy);
/* Records that a snapshot is being taken, which postpones the next rolling checkpoint. */
void db_sandbox_note_capture(struct db *transaction, const char *id);
void db_sandbox_note_recovery(struct db *transaction, const char *id,
                              const struct sandbox_recovery_note *note);
/* `ends_at` is a timestamp as the database gave it, or NULL. */
void db_sandbox_set_term_end(struct db *transaction, const char *id, const char *ends_at);
/* Inserts a child of a fork, with its parent's settings unless the fork's arguments give others. */
void db_sandbox_insert_child(struct db *transaction, const char *id, const char *fork_id,
                             const char *snapshot_id, enum snapshot_type snapshot_type);
/* Records the guests as busy for `duration_ms` more. Skips locked rows, and lists the others. */
int db_sandbox_mark_busy(const char *const *ids, int64_t duration_ms, struct id_value_row **marked,
                         struct error *err) MUST_CHECK;
/* Makes the trigger note_durable_source run for the sandboxes that start from this snapshot. */
int db_sandbox_note_durable_source(const char *snapshot_id, struct error *err) MUST_CHECK;
/* Moves `check_at` to the next deadline, where it has passed although no deadline has. */
int db_sandbox_postpone_checks(struct error *err) MUST_CHECK;
/* Removes the rows of long-deleted sandboxes, with their operations, sessions, ports and logs. */
int db_sandbox_purge_deleted(int64_t age_ms, struct error *err) MUST_CHECK;
