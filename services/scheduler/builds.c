#include "services/scheduler/builds.h"

#include "common/security/build_token.h"
#include "db/expressions.h"
#include "lib/alloc.h"
#include "services/scheduler/lifecycle/transaction.h"

#define LAPSED "state = 'building' AND seen_at < now() - interval '10 seconds'"
#define KEPT_FOR "interval '7 days'"
#define BUILDER_TIMEOUT MINUTES(5)

/* Or else when this service started. */
static int64_t builder_heard_at;

static void publish_builds(const PGresult *rows, int count)
{
    for (int row = 0; row < count; row++) {
        const char *id = untyped_text(rows, row, "id");

        bus_publish((struct publication){BUILD_RECORDED,
                                         id,
                                         {.org_id = untyped_text(rows, row, "org_id")},
                                         MESSAGE(build, id, untyped_text(rows, row, "template"),
                                                 untyped_text(rows, row, "state"),
                                                 untyped_text(rows, row, "digest"))});
    }
}

/*
 * Organizations take turns. An attempt that has lapsed is only replaced here, while a builder is
 * heard and after its own have been renewed, so that an outage of the bus costs none.
 */
static int assign_one(const char *builder_id, int64_t room, struct error *err)
{
    return untyped_query(NULL, NULL, err,
                         "UPDATE builds SET state = 'building', attempts = attempts + 1,"
                         "  attempt_id = $2, builder_id = $1, seen_at = now()"
                         " WHERE $3 > (SELECT count(*) FROM builds WHERE completed_at IS NULL"
                         "    AND builder_id = $1 AND NOT (" LAPSED "))"
                         "  AND id = (SELECT id FROM builds b WHERE completed_at IS NULL"
                         "    AND (state = 'queued' OR (" LAPSED " AND attempts < $4))"
                         "    ORDER BY (SELECT count(*) FROM builds WHERE completed_at IS NULL"
                         "      AND org_id = b.org_id AND state = 'building'), id"
                         "    LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)",
                         builder_id, id_new(ATTEMPT_PREFIX).text, DECIMAL(room),
                         DECIMAL(MAX_ATTEMPTS));
}

int builds_hear_builder(struct bus_event *event, struct error *err)
{
    const struct builder_report *report = event->body;
    const char *builder_id = event->subject_id.text;
    AUTO_BUFFER struct buffer held = {0};
    AUTO_RESULT PGresult *lacking = NULL;
    int count;

    builder_heard_at = now_ms();
    for (const char *const *attempt = report->attempts; *attempt; attempt++)
        buffer_printf(&held, "%s ", *attempt);
    TRY(untyped_query(
        NULL, NULL, err,
        "UPDATE builds SET seen_at = now() WHERE attempt_id = ANY (string_to_array($1, ' '))",
        held.data));
    TRY(assign_one(builder_id, report->room, err));
    TRY(count =
            untyped_query(NULL, &lacking, err,
                          "SELECT id, attempt_id FROM builds WHERE completed_at IS NULL"
                          "  AND builder_id = $1 AND attempt_id <> ALL (string_to_array($2, ' '))",
                          builder_id, held.data ?: ""));
    for (int row = 0; row < count; row++)
        bus_publish((struct publication){
            BUILD_ASSIGNED, untyped_text(lacking, row, "id"), event_trace_context(event),
            MESSAGE(build_attempt, untyped_text(lacking, row, "attempt_id"), builder_id)});
    return 0;
}

/* From here on it is the release that keeps the disk, as it would a built-in template's. */
static void release(struct db *transaction, const struct build_outcome *outcome)
{
    db_defer(transaction,
             "INSERT INTO template_releases (org_id, name, digest, snapshot_id, description,"
             "    size_bytes, vcpu, memory_mib, disk_mib, built_at)"
             "  SELECT org_id, template, $2, $3, recipe ->> 'description', $6::int::bigint << 20,"
             "    $4, $5, $6, now() FROM builds WHERE attempt_id = $1"
             " ON CONFLICT (org_id, name, digest) DO UPDATE SET description = excluded.description",
             outcome->attempt_id, outcome->digest, outcome->snapshot_id,
             DECIMAL(outcome->shape->vcpu), DECIMAL(outcome->shape->memory_mib),
             DECIMAL(outcome->shape->disk_mib));
    db_defer(transaction,
             "INSERT INTO template_tags (org_id, name, tag, digest)"
             "  SELECT DISTINCT org_id, template, jsonb_array_elements_text(tags), $2"
             "  FROM builds WHERE attempt_id = $1"
             " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = $2, tagged_at = now()",
             outcome->attempt_id, outcome->digest);
    db_defer(transaction, "SELECT forget_snapshot($1)", outcome->snapshot_id);
}

int builds_hear_outcome(struct bus_event *event, struct error *err)
{
    const struct build_outcome *outcome = event->body;
    AUTO_FREE char *error = outcome->error ? text_to_valid_utf8(outcome->error) : NULL;
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_RESULT PGresult *build = NULL;
    int count;

    if (!error && !(outcome->digest && outcome->snapshot_id && outcome->shape))
        return fail(err, EBADMSG, "the outcome has neither a release nor an error");
    TRY(db_begin(&transaction, err));
    TRY(count = untyped_query(transaction, NULL, err,
                              "SELECT FROM builds WHERE attempt_id = $1 FOR NO KEY UPDATE",
                              outcome->attempt_id));
    if (count && !error)
        release(transaction, outcome);
    TRY(untyped_query(transaction, NULL, err,
                      "UPDATE builds SET " BUILD_ENDS ", digest = $2, failed_step = $3, error = $4,"
                      "  state = CASE WHEN $4::text IS NULL THEN 'succeeded' ELSE 'failed' END"
                      " WHERE attempt_id = $1",
                      outcome->attempt_id, outcome->digest, outcome->failed_step, error));
    TRY(count = untyped_query(transaction, &build, err, "SELECT * FROM builds WHERE id = $1",
                              event->subject_id.text));
    TRY(db_commit(&transaction, err));
    publish_builds(build, count);
    return 0;
}

static int delete_sandbox(const char *sandbox_id, struct error *err)
{
    AUTO_CHANGE struct change change = {0};

    TRY(change_begin(&change, sandbox_id, NULL, err));
    change_request(&change, sandbox_id, "delete_sandbox", NULL);
    return change_commit(&change, err);
}

int builds_supervise(struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count;

    builder_heard_at = builder_heard_at ?: now_ms();
    TRY(count = untyped_query(
            NULL, &rows, err,
            "WITH judged AS (SELECT id, attempts, CASE"
            "    WHEN " LAPSED " AND attempts >= $2"
            "      THEN 'the build was interrupted too often; see berth-builder''s log'"
            "    WHEN created_at < now() - interval '6 hours'"
            "      THEN 'the build did not end in 6 hours'"
            "    WHEN state <> 'waiting' AND $1"
            "      THEN 'no berth-builder has been heard for 5 minutes'"
            "  END reason FROM builds WHERE completed_at IS NULL)"
            " UPDATE builds b SET " BUILD_ENDS ", state = 'failed', error = reason FROM judged j"
            " WHERE b.id = j.id AND b.attempts = j.attempts AND completed_at IS NULL"
            "  AND reason IS NOT NULL RETURNING b.*",
            now_ms() > builder_heard_at + BUILDER_TIMEOUT ? "true" : "false",
            DECIMAL(MAX_ATTEMPTS)));
    publish_builds(rows, count);
    TRY(count =
            untyped_query(NULL, &rows, err,
                          "SELECT id FROM sandboxes s WHERE attempt_id IS NOT NULL"
                          "  AND state <> 'deleted'"
                          "  AND NOT EXISTS (SELECT FROM builds WHERE attempt_id = s.attempt_id)"
                          "  AND NOT EXISTS (SELECT FROM operations WHERE sandbox_id = s.id"
                          "    AND kind = 'delete_sandbox')"));
    for (int row = 0; row < count; row++)
        TRY(delete_sandbox(untyped_text(rows, row, "id"), err));
    return 0;
}

/* The record of a build that made a release stays for as long as that does. */
int builds_forget_the_old(struct error *err)
{
    return untyped_query(
        NULL, NULL, err,
        "WITH contexts AS (DELETE FROM build_contexts"
        "  WHERE expires_at < now() - interval '12 hours'),"
        " logs AS (DELETE FROM build_logs USING builds WHERE id = build_id"
        "  AND completed_at < now() - " KEPT_FOR "),"
        " records AS (DELETE FROM builds b WHERE completed_at < now() - " KEPT_FOR
        "  AND NOT EXISTS (SELECT FROM template_releases r"
        "    WHERE (r.org_id, name, r.digest) = (b.org_id, template, b.digest)))"
        " SELECT forget_snapshot(id) FROM snapshots WHERE cached_at < now() - " KEPT_FOR);
}
