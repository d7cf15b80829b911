/* The scheduler's statements on the table `builds`. */
#pragma once

#include "db/scheduler/helpers.h"
#include "schemas/codec/record.h"

DB_ROW(build_status_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_TEXT(template)
    DB_TEXT(state)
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

/* Records that a builder is still running these attempts. */
int db_build_renew_attempts(const char *const *attempt_ids, struct error *err) MUST_CHECK;
/*
 * Gives the builder one queued or expired build, if it has fewer than `capacity`. The organization
 * with the fewest running builds comes first.
 */
int db_build_assign_next(const struct build_attempt *attempt, int64_t capacity,
                         int64_t max_attempts, struct error *err) MUST_CHECK;
/* Lists the attempts that are assigned to the builder and are not among `running_ids`. */
int db_build_list_unstarted_attempts(const char *builder_id, const char *const *running_ids,
                                     struct assigned_attempt_row **rows, struct error *err)
    MUST_CHECK;
/* Locks the attempt's build. `*is_current` is false if the attempt has ended or been replaced. */
int db_build_lock_current_attempt(struct db *transaction, const char *attempt_id, bool *is_current,
                                  struct error *err) MUST_CHECK;
/* Ends the build as its attempt did. The outcome's error must be valid UTF-8. */
void db_build_record_outcome(struct db *transaction, const struct build_outcome *outcome);
int db_build_read_status(struct db *transaction, const char *id, struct build_status_row **row,
                         struct error *err) MUST_CHECK;
/* Fails the unfinished builds that are past a limit, and lists them. */
int db_build_fail_stuck(const struct build_limits *limits, struct build_status_row **rows,
                        struct error *err) MUST_CHECK;
/* Deletes the builds without a release that ended more than `age` ago, an SQL interval. */
int db_build_purge_finished(const char *age, struct error *err) MUST_CHECK;
