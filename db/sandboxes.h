/* The table `sandboxes`. A deleted sandbox keeps its row for a while, but counts as not found. */
#pragma once

#include "db/expressions.h"
#include "db/results.h"
#include "schemas/codec/record.h"
#include "schemas/lifecycle.h"

/* The next four are expressions on a row `s` of `sandboxes`. */

/* A member of its idle policy's stage. NULL unless that has one stage, on the access clock. */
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

/* How long a sandbox may run however much it is used, and what happens then. */
struct sandbox_term {
    int64_t length_ms;
    const char *action;   /* "delete", "suspend" or "stop" */
    int64_t retention_ms; /* how long it is kept once suspended or stopped; 0 for ever */
};

/* Unless noted, a pointer may be NULL for the column's default. */
struct new_sandbox {
    const char *id, *org_id, *operation_id; /* required */
    const char *name, *template;
    const char *template_digest; /* without "sha256:" */
    const char *source;          /* required: the image or snapshot that it starts from */
    enum snapshot_type source_type;
    struct shape shape;
    const json_t *env, *metadata, *idle_policy, *network_policy, *e2b;
    int64_t max_lifetime_ms; /* 0 for no limit */
    const struct sandbox_term *term;
    const char *attempt_id; /* required: the build attempt that owns it, or "" */
};

DB_ROW(sandbox_quota_row, DB_TEXT(refusal));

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
    DB_BOOL(auto_wake)    /* Berth itself paused or suspended it, or is doing so */
    DB_TEXT(waking_id)); /* the first unfinished operation that will make it run */

DB_ROW(sandbox_rewind_row,
    DB_TEXT(recovery_cause)); /* NULL for a rollback */

DB_ROW(sandbox_policy_row, DB_TEXT(network_policy));

/*
 * Inserts a sandbox and its create operation, unless the id exists. Concurrent calls are batched.
 * Gives a row that says why if the organization may have no more sandboxes.
 */
int db_sandbox_insert(const struct new_sandbox *sandbox, struct sandbox_quota_row **exceeded,
                      struct error *err) MUST_CHECK;
/*
 * Moves idle clocks forward. `uses` is an array of {id, access, command}. Each clock that is given
 * is set to at least that many milliseconds from now.
 */
int db_sandbox_record_uses(const json_t *uses, struct error *err) MUST_CHECK;
/* Changes the timeout of a one-stage idle policy, and restarts its clock. */
int db_sandbox_set_idle_timeout(const char *org_id, const char *id, int64_t timeout_ms,
                                struct idle_timeout_row **row, struct error *err) MUST_CHECK;
/* Starts a new term now, if SANDBOX_SHOULD_RUN holds and the term is longer or may be shorter. */
int db_sandbox_restart_term(const char *org_id, const char *id, int64_t length_ms, bool may_shorten,
                            bool *changed, struct error *err) MUST_CHECK;
/* A retention of 0 keeps the sandbox for ever. */
int db_sandbox_set_retention(const char *id, int64_t retention_ms, struct error *err) MUST_CHECK;

int db_sandbox_exists(const char *org_id, const char *id, bool *exists, struct error *err)
    MUST_CHECK;
int db_sandbox_exists_or_was_deleted(const char *org_id, const char *id, bool *exists,
                                     struct error *err) MUST_CHECK;
/* Tells whether the sandbox exists and its metadata has that value under that key. */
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
