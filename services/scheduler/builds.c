#include "services/scheduler/builds.h"

#include "common/security/build_token.h"
#include "db/build_contexts.h"
#include "db/build_logs.h"
#include "db/builds.h"
#include "db/snapshots.h"
#include "db/template_releases.h"
#include "db/template_tags.h"
#include "services/scheduler/lifecycle/transaction.h"

#define BUILD_TIMEOUT "6 hours"
#define BUILDER_TIMEOUT MINUTES(5)
/* How long logs, cached steps and the records of builds without a release are kept. */
#define KEPT_FOR "7 days"

/* When a builder last reported, or else when this service started. */
static int64_t builder_seen_at;

static void publish_builds(const struct build_status_row *rows)
{
    for (size_t i = 0; i < db_row_count(rows); i++) {
        struct build build = {
            .build_id = rows[i].id,
            .template = rows[i].template,
            .state = build_state_name(rows[i].state),
            .digest = rows[i].digest,
        };

        bus_publish((struct publication){
            .kind = BUILD_RECORDED,
            .id = rows[i].id,
            .trace = {.org_id = rows[i].org_id},
            .body = MESSAGE_OF(build, &build),
        });
    }
}

int builds_handle_builder_report(struct bus_event *event, struct error *err)
{
    const struct builder_report *report = event->body;
    const char *builder_id = event->subject_id.text;
    struct id attempt_id = id_new(ATTEMPT_PREFIX);
    AUTO_ROWS struct assigned_attempt_row *unstarted = NULL;

    builder_seen_at = now_ms();
    /* Expired attempts are replaced only here, after the renewal, so a bus outage costs none. */
    TRY(db_build_renew_attempts(report->attempts, err));
    TRY(db_build_assign_next(&(struct build_attempt){attempt_id.text, builder_id}, report->room,
                             MAX_ATTEMPTS, err));
    TRY(db_build_list_unstarted_attempts(builder_id, report->attempts, &unstarted, err));
    for (size_t i = 0; i < db_row_count(unstarted); i++)
        bus_publish((struct publication){
            .kind = BUILD_ASSIGNED,
            .id = unstarted[i].build_id,
            .trace = event_trace_context(event),
            .body = MESSAGE(build_attempt, unstarted[i].attempt_id, builder_id),
        });
    return 0;
}

static void record_release(struct db *transaction, const struct build_outcome *outcome)
{
    db_template_release_insert_built(transaction, outcome);
    db_template_tag_set_from_build(transaction, outcome->attempt_id, outcome->digest);
    /* From now on the release keeps the disk in storage, as for a built-in template. */
    db_snapshot_forget(transaction, outcome->snapshot_id);
}

int builds_handle_outcome(struct bus_event *event, struct error *err)
{
    struct build_outcome outcome = *(const struct build_outcome *)event->body;
    AUTO_FREE char *error = outcome.error ? text_to_valid_utf8(outcome.error) : NULL;
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_ROWS struct build_status_row *build = NULL;
    bool is_current;

    outcome.error = error;
    if (!error && !(outcome.digest && outcome.snapshot_id && outcome.shape))
        return fail(err, EBADMSG, "the outcome has neither a release nor an error");
    TRY(db_begin(&transaction, err));
    TRY(db_build_lock_current_attempt(transaction, outcome.attempt_id, &is_current, err));
    if (is_current && !error)
        record_release(transaction, &outcome);
    db_build_record_outcome(transaction, &outcome);
    TRY(db_build_read_status(transaction, event->subject_id.text, &build, err));
    TRY(db_commit(&transaction, err));
    publish_builds(build);
    return 0;
}

static int fail_stuck_builds(struct error *err)
{
    AUTO_ROWS struct build_status_row *builds = NULL;
    struct build_limits limits = {
        .max_attempts = MAX_ATTEMPTS,
        .too_many_attempts_error = "the build was interrupted too often; see berth-builder's log",
        .timeout = BUILD_TIMEOUT,
        .timeout_error = "the build did not end in " BUILD_TIMEOUT,
    };

    if (builder_seen_at == 0)
        builder_seen_at = now_ms();
    if (now_ms() > builder_seen_at + BUILDER_TIMEOUT)
        limits.no_builder_error = "no berth-builder has reported for 5 minutes";
    TRY(db_build_fail_stuck(&limits, &builds, err));
    publish_builds(builds);
    return 0;
}

static int delete_sandbox(const char *sandbox_id, struct error *err)
{
    AUTO_TRANSACTION struct transaction transaction = {0};
    struct change *change;

    TRY(transaction_begin(&transaction, sandbox_id, NULL, &change, err));
    if (change)
        change_request_operation(change, sandbox_id, OP_DELETE, CAUSE_NONE);
    return transaction_commit(&transaction, err);
}

int builds_supervise(struct error *err)
{
    AUTO_ROWS struct id_value_row *sandboxes = NULL;

    TRY(fail_stuck_builds(err));
    TRY(db_sandbox_list_left_by_builds(&sandboxes, err));
    for (size_t i = 0; i < db_row_count(sandboxes); i++)
        TRY(delete_sandbox(sandboxes[i].id, err));
    return 0;
}

int builds_delete_old(struct error *err)
{
    TRY(db_build_context_purge_expired(err));
    TRY(db_build_log_purge_finished(KEPT_FOR, err));
    TRY(db_build_purge_finished(KEPT_FOR, err));
    return db_snapshot_purge_build_cache(KEPT_FOR, err);
}
