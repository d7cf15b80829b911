/* The table `builds`: the builds of templates. */
#pragma once

#include "db/results.h"
#include "schemas/build_state.h"
#include "schemas/codec/record.h"

#define BUILD_PREFIX "bld_"

/*
 * For the statement that appends to a build's log; the arguments are SQL. Counts the new lines and
 * bytes of the builds that meet a condition, and returns the totals.
 */
#define UPDATE_BUILD_LOG_SIZE(lines, bytes, condition) \
    "UPDATE builds SET log_lines = log_lines + " lines ", log_bytes = log_bytes + " bytes \
    " WHERE " condition " RETURNING id, log_lines, log_bytes"

/* Rows */

struct new_build {
    const char *id, *org_id, *template;
    const json_t *recipe;
    bool is_incomplete;     /* it is not queued until db_build_complete_recipe */
    int64_t max_unfinished; /* how many unfinished builds the organization may have */
};

DB_ROW(build_owner_row,
    DB_TEXT(org_id)
    DB_BOOL(owns_sandbox));

DB_ROW(build_job_row,
    DB_JSON(recipe)
    DB_INT(attempts));

DB_ROW(build_status_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_TEXT(template)
    DB_ENUM(state, build_state)
    DB_TEXT(digest));

DB_ROW(assigned_attempt_row,
    DB_TEXT(build_id)
    DB_TEXT(attempt_id));

/* When an unfinished build is failed, and the error that it gets in each case. */
struct build_limits {
    int64_t max_attempts;
    const char *too_many_attempts_error;
    const char *timeout; /* an SQL interval */
    const char *timeout_error;
    const char *no_builder_error; /* NULL while there is a builder */
};

/* Reads */

int db_build_view(const char *org_id, const char *template, const char *id, json_t **view,
                  struct error *err) MUST_CHECK;
/* Lists builds, newest first. `template` is NULL for those of every template. */
int db_build_list(const char *org_id, const char *template, struct db_page page,
                  struct page_row **rows, struct error *err) MUST_CHECK;
/* These two find nothing once the attempt is over. `sandbox_id` may be NULL. */
int db_build_get_owner(const char *attempt_id, const char *sandbox_id, struct build_owner_row **row,
                       struct error *err) MUST_CHECK;
int db_build_get_job(const char *attempt_id, struct build_job_row **row, struct error *err)
    MUST_CHECK;
/* Lists the attempts that are assigned to the builder and are not among `running_ids`. */
int db_build_list_unstarted_attempts(const char *builder_id, const char *const *running_ids,
                                     struct assigned_attempt_row **rows, struct error *err)
    MUST_CHECK;
/* Locks the attempt's build. `*is_current` is false if the attempt has ended or been replaced. */
int db_build_lock_current_attempt(struct db *transaction, const char *attempt_id, bool *is_current,
                                  struct error *err) MUST_CHECK;
int db_build_read_status(struct db *transaction, const char *id, struct build_status_row **row,
                         struct error *err) MUST_CHECK;

/* Writes */

/* Inserts a build unless its id exists, or the organization has no room for it. */
int db_build_insert(const struct new_build *build, bool *has_room, struct error *err) MUST_CHECK;
/* Adds fields to the recipe of an incomplete build, and queues it. Does nothing to any other. */
int db_build_complete_recipe(const char *id, const json_t *fields, struct error *err) MUST_CHECK;
/* These two cancel only builds that have not ended. */
int db_build_cancel(const char *id, struct error *err) MUST_CHECK;
int db_build_cancel_for_deleted_template(const char *org_id, const char *template,
                                         struct error *err) MUST_CHECK;
/* Records that a builder is still running these attempts. */
int db_build_renew_attempts(const char *const *attempt_ids, struct error *err) MUST_CHECK;
/*
 * Gives the builder one queued or expired build, if it has fewer than `capacity`. The organization
 * with the fewest running builds comes first.
 */
int db_build_assign_next(const struct build_attempt *attempt, int64_t capacity,
                         int64_t max_attempts, struct error *err) MUST_CHECK;
/* Ends the build as its attempt did. The outcome's error must be valid UTF-8. */
void db_build_record_outcome(struct db *transaction, const struct build_outcome *outcome);
/* Fails the unfinished builds that are past a limit, and lists them. */
int db_build_fail_stuck(const struct build_limits *limits, struct build_status_row **rows,
                        struct error *err) MUST_CHECK;
/* Deletes the builds without a release that ended more than `age` ago, an SQL interval. */
int db_build_purge_finished(const char *age, struct error *err) MUST_CHECK;
