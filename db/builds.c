#include "db/builds.h"

#include "common/template.h"
#include "db/parameters.h"
#include "lib/alloc.h"

#define BUILD_VIEW \
    "json_build_object('id', id, 'template', template, 'tags', tags, 'state', state," \
    " 'digest', 'sha256:' || digest, 'failed_step', failed_step, 'error', error," \
    " 'triggers', triggers, 'created_at', created_at, 'completed_at', completed_at) item"

/*
 * The assignments that complete a row of `builds`, and so end its attempt. The recipe may have a
 * password, so only its E2B options are kept.
 */
#define BUILD_ENDS \
    "completed_at = now(), attempt_id = NULL, builder_id = NULL," \
    " recipe = CASE WHEN recipe ? 'e2b' THEN jsonb_build_object('e2b', recipe -> 'e2b') END"

/* The builder has stopped reporting the build's attempt. */
#define ATTEMPT_HAS_EXPIRED "state = 'building' AND seen_at < now() - interval '10 seconds'"

int db_build_view(const char *org_id, const char *template, const char *id, json_t **view,
                  struct error *err)
{
    return db_query_view(view, err,
                         "SELECT " BUILD_VIEW
                         " FROM builds WHERE id = $1 AND org_id = $2 AND template = $3",
                         id, org_id, template);
}

int db_build_list(const char *org_id, const char *template, struct db_page page,
                  struct page_row **rows, struct error *err)
{
    return db_query(NULL, page_row, rows, err,
                    "SELECT id AS key, " BUILD_VIEW " FROM builds WHERE org_id = $1"
                    "  AND template = coalesce($2, template) AND id < coalesce($3, '~')"
                    " ORDER BY id DESC LIMIT $4",
                    org_id, template, page.after, DECIMAL(page.limit));
}

int db_build_get_owner(const char *attempt_id, const char *sandbox_id, struct build_owner_row **row,
                       struct error *err)
{
    return db_query(NULL, build_owner_row, row, err,
                    "SELECT org_id, EXISTS (SELECT FROM sandboxes WHERE id = $2"
                    "  AND attempt_id = $1) owns_sandbox FROM builds WHERE attempt_id = $1",
                    attempt_id, sandbox_id);
}

int db_build_get_job(const char *attempt_id, struct build_job_row **row, struct error *err)
{
    return db_query(NULL, build_job_row, row, err,
                    "SELECT recipe, attempts FROM builds WHERE attempt_id = $1", attempt_id);
}

int db_build_list_unstarted_attempts(const char *builder_id, const char *const *running_ids,
                                     struct assigned_attempt_row **rows, struct error *err)
{
    AUTO_FREE char *names = db_join_names(running_ids);

    return db_query(NULL, assigned_attempt_row, rows, err,
                    "SELECT id build_id, attempt_id FROM builds WHERE completed_at IS NULL"
                    "  AND builder_id = $1 AND attempt_id <> ALL (string_to_array($2, ' '))",
                    builder_id, names);
}

int db_build_lock_current_attempt(struct db *transaction, const char *attempt_id, bool *is_current,
                                  struct error *err)
{
    return db_exists(transaction, is_current, err,
                     "SELECT FROM builds WHERE attempt_id = $1 FOR NO KEY UPDATE", attempt_id);
}

int db_build_read_status(struct db *transaction, const char *id, struct build_status_row **row,
                         struct error *err)
{
    return db_query(transaction, build_status_row, row, err,
                    "SELECT id, org_id, template, state, digest FROM builds WHERE id = $1", id);
}

int db_build_insert(const struct new_build *build, bool *has_room, struct error *err)
{
    AUTO_FREE char *recipe = json_serialize(build->recipe);
    enum build_state state = build->is_incomplete ? BUILD_STATE_WAITING : BUILD_STATE_QUEUED;

    return db_exists(NULL, has_room, err,
                     "WITH room AS (SELECT WHERE $6 > (SELECT count(*) FROM builds"
                     "    WHERE completed_at IS NULL AND org_id = $2 AND id <> $1)),"
                     " inserted AS (INSERT INTO builds (id, org_id, template, state, recipe, tags)"
                     "  SELECT $1, $2, $3, $4, $5, CASE WHEN $5::jsonb #> '{tags,0}' IS NULL"
                     "    THEN '[\"" DEFAULT_TAG "\"]' ELSE $5 -> 'tags' END"
                     "  FROM room ON CONFLICT DO NOTHING)"
                     " SELECT FROM room",
                     build->id, build->org_id, build->template, build_state_name(state), recipe,
                     DECIMAL(build->max_unfinished));
}

int db_build_complete_recipe(const char *id, const json_t *fields, struct error *err)
{
    AUTO_FREE char *text = json_serialize(fields);

    return db_execute(NULL, err,
                      "UPDATE builds SET state = 'queued', recipe = $2::jsonb || recipe"
                      " WHERE id = $1 AND state = 'waiting'",
                      id, text);
}

int db_build_cancel(const char *id, struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE builds SET " BUILD_ENDS ", state = 'canceled',"
                      "  error = 'the build was canceled' WHERE id = $1 AND completed_at IS NULL",
                      id);
}

int db_build_cancel_for_deleted_template(const char *org_id, const char *template,
                                         struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE builds SET " BUILD_ENDS ", state = 'canceled',"
                      "  error = 'the template was deleted'"
                      " WHERE org_id = $1 AND template = $2 AND completed_at IS NULL",
                      org_id, template);
}

int db_build_renew_attempts(const char *const *attempt_ids, struct error *err)
{
    AUTO_FREE char *names = db_join_names(attempt_ids);

    return db_execute(
        NULL, err,
        "UPDATE builds SET seen_at = now() WHERE attempt_id = ANY (string_to_array($1, ' '))",
        names);
}

int db_build_assign_next(const struct build_attempt *attempt, int64_t capacity,
                         int64_t max_attempts, struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE builds SET state = 'building', attempts = attempts + 1,"
                      "  attempt_id = $2, builder_id = $1, seen_at = now()"
                      " WHERE $3 > (SELECT count(*) FROM builds WHERE completed_at IS NULL"
                      "    AND builder_id = $1 AND NOT (" ATTEMPT_HAS_EXPIRED "))"
                      "  AND id = (SELECT id FROM builds b WHERE completed_at IS NULL"
                      "    AND (state = 'queued' OR (" ATTEMPT_HAS_EXPIRED " AND attempts < $4))"
                      "    ORDER BY (SELECT count(*) FROM builds WHERE completed_at IS NULL"
                      "      AND org_id = b.org_id AND state = 'building'), id"
                      "    LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)",
                      attempt->builder_id, attempt->attempt_id, DECIMAL(capacity),
                      DECIMAL(max_attempts));
}

void db_build_record_outcome(struct db *transaction, const struct build_outcome *outcome)
{
    db_defer(transaction,
             "UPDATE builds SET " BUILD_ENDS ", digest = $2, failed_step = $3, error = $4,"
             "  triggers = $5,"
             "  state = CASE WHEN $4::text IS NULL THEN 'succeeded' ELSE 'failed' END"
             " WHERE attempt_id = $1",
             outcome->attempt_id, outcome->digest, outcome->failed_step, outcome->error,
             outcome->triggers);
}

int db_build_fail_stuck(const struct build_limits *limits, struct build_status_row **rows,
                        struct error *err)
{
    return db_query(NULL, build_status_row, rows, err,
                    "WITH checked AS (SELECT id, attempts, CASE"
                    "    WHEN " ATTEMPT_HAS_EXPIRED " AND attempts >= $1 THEN $2::text"
                    "    WHEN created_at < now() - $3::interval THEN $4::text"
                    "    WHEN state <> 'waiting' THEN $5::text"
                    "  END reason FROM builds WHERE completed_at IS NULL)"
                    " UPDATE builds b SET " BUILD_ENDS
                    ", state = 'failed', error = reason FROM checked c"
                    " WHERE b.id = c.id AND b.attempts = c.attempts AND completed_at IS NULL"
                    "  AND reason IS NOT NULL RETURNING b.id, org_id, template, state, digest",
                    DECIMAL(limits->max_attempts), limits->too_many_attempts_error, limits->timeout,
                    limits->timeout_error, limits->no_builder_error);
}

int db_build_purge_finished(const char *age, struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM builds b WHERE completed_at < now() - $1::interval"
                      "  AND NOT EXISTS (SELECT FROM template_releases r"
                      "    WHERE (r.org_id, name, r.digest) = (b.org_id, template, b.digest))",
                      age);
}
