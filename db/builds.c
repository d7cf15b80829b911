#include "db/builds.h"

#include "common/template.h"
#include "db/expressions.h"
#include "lib/alloc.h"

#define BUILD_VIEW \
    "json_build_object('id', id, 'template', template, 'tags', tags, 'state', state," \
    " 'digest', 'sha256:' || digest, 'failed_step', failed_step, 'error', error," \
    " 'created_at', created_at, 'completed_at', completed_at) item"

int db_build_insert(const struct new_build *build, bool *has_room, struct error *err)
{
    AUTO_FREE char *recipe = json_serialize(build->recipe);

    return db_exists(NULL, has_room, err,
                     "WITH room AS (SELECT WHERE $6 > (SELECT count(*) FROM builds"
                     "    WHERE completed_at IS NULL AND org_id = $2 AND id <> $1)),"
                     " inserted AS (INSERT INTO builds (id, org_id, template, state, recipe, tags)"
                     "  SELECT $1, $2, $3, $4, $5, CASE WHEN $5::jsonb #> '{tags,0}' IS NULL"
                     "    THEN '[\"" DEFAULT_TAG "\"]' ELSE $5 -> 'tags' END"
                     "  FROM room ON CONFLICT DO NOTHING)"
                     " SELECT FROM room",
                     build->id, build->org_id, build->template,
                     build->is_incomplete ? "waiting" : "queued", recipe,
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
                    "SELECT recipe, attempts, recipe #>> '{from,template}' base_template"
                    " FROM builds WHERE attempt_id = $1",
                    attempt_id);
}
