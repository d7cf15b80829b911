#include "services/api/templates/builds.h"

#include "bus/bus.h"
#include "common/template.h"
#include "db/expressions.h"
#include "lib/alloc.h"
#include "services/api/http/idempotency.h"
#include "services/api/http/paging.h"
#include "services/api/http/sse.h"
#include "services/api/limits/quota.h"
#include "services/api/templates/build_recipe.h"
#include "services/api/templates/releases.h"

#define MAX_UNFINISHED "100"
#define POLL_MS 200

#define BUILD_ITEM \
    "json_build_object('id', id, 'template', template, 'tags', tags, 'state', state," \
    " 'digest', 'sha256:' || digest, 'failed_step', failed_step, 'error', error," \
    " 'created_at', created_at, 'completed_at', completed_at) item"

static int refuse_unknown(struct request *request, const char *template, const char *id,
                          struct error *err)
{
    return refuse(request, err, NOT_FOUND, "the template '%s' has no build %s", template, id);
}

static void announce(struct request *request, const char *template, const char *id)
{
    bus_publish((struct publication){BUILD_REQUESTED,
                                     id,
                                     {.org_id = request->org_id.text},
                                     MESSAGE(build, id, template, "queued")});
}

static int commit(struct request *request, const char *template, const char *id, const char *state,
                  const json_t *recipe, struct error *err)
{
    AUTO_FREE char *text = json_serialize(recipe);
    int has_room;

    TRY(quota_check_storage(request, err));
    TRY(quota_check(request, QUOTA_RELEASES, request->org_id.text, NULL, err));
    TRY(release_check_room(request, template, json_object_get(recipe, "tags"), err));
    TRY(has_room = untyped_query(
            NULL, NULL, err,
            "WITH room AS (SELECT WHERE " MAX_UNFINISHED " > (SELECT count(*) FROM builds"
            "    WHERE completed_at IS NULL AND org_id = $2 AND id <> $1)),"
            " added AS (INSERT INTO builds (id, org_id, template, state, recipe, tags)"
            "  SELECT $1, $2, $3, $4, $5, CASE WHEN $5::jsonb #> '{tags,0}' IS NULL"
            "    THEN '[\"" DEFAULT_TAG
            "\"]' ELSE $5 -> 'tags' END FROM room ON CONFLICT DO NOTHING)"
            " SELECT FROM room",
            id, request->org_id.text, template, state, text));
    return has_room ? 0
                    : refuse(request, err, RATE_LIMITED,
                             "the organization has " MAX_UNFINISHED " unfinished builds already");
}

int build_reserve(struct request *request, const char *template, const char *id, json_t *beginning,
                  struct error *err)
{
    TRY(release_check_name(request, "name", template, err));
    TRY(recipe_check_beginning(&(struct input){request, beginning}, err));
    return commit(request, template, id, "waiting", beginning, err);
}

int build_start(struct request *request, const char *template, const char *id, json_t *rest,
                struct error *err)
{
    AUTO_FREE char *text = json_serialize(rest);
    json_auto_t *build = NULL;

    TRY(build_load(request, template, id, &build, err));
    TRY(recipe_check(&(struct input){request, rest}, err));
    TRY(untyped_query(NULL, NULL, err,
                      "UPDATE builds SET state = 'queued', recipe = $2::jsonb || recipe"
                      " WHERE id = $1 AND state = 'waiting'",
                      id, text));
    announce(request, template, id);
    return 0;
}

int build_load(struct request *request, const char *template, const char *id, json_t **build,
               struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found = !text_is_name(id)
                    ? 0
                    : untyped_query(NULL, &row, err,
                                    "SELECT " BUILD_ITEM
                                    " FROM builds WHERE id = $1 AND org_id = $2 AND template = $3",
                                    id, request->org_id.text, template);

    if (found <= 0)
        return found ?: refuse_unknown(request, template, id, err);
    json_decref(*build);
    *build = untyped_json(row, 0, "item");
    return 0;
}

static int load_from_path(struct request *request, json_t **build, struct error *err)
{
    return build_load(request, request_parameter(request, "template_name"),
                      request_parameter(request, "build_id"), build, err);
}

int build_create(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    struct input body = input_of_body(request);
    AUTO_CLAIM struct claim claim = {0};
    json_t *build = NULL;

    TRY(release_check_name(request, "template_name", template, err));
    TRY(claim_take(request, &claim, err));
    TRY(recipe_check(&body, err));
    TRY(input_check_storable(&body, err));

    struct id id = id_with_prefix(BUILD_PREFIX, claim.uuid.text);
    TRY(commit(request, template, id.text, "queued", request->body, err));
    announce(request, template, id.text);
    TRY(build_load(request, template, id.text, &build, err));
    return reply_json(request, 202, build);
}

int builds_list(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    if (template)
        TRY(release_check_name(request, "template_name", template, err));
    TRY(page_read(request, &page, err));
    TRY(untyped_query(NULL, &rows, err,
                      "SELECT id AS key, " BUILD_ITEM " FROM builds WHERE org_id = $1"
                      "  AND template = coalesce($2, template) AND id < coalesce($3, '~')"
                      " ORDER BY id DESC LIMIT $4",
                      request->org_id.text, template, page.after, DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
}

int build_get(struct request *request, struct error *err)
{
    json_t *build = NULL;

    TRY(load_from_path(request, &build, err));
    return reply_json(request, 200, build);
}

int build_cancel(struct request *request, struct error *err)
{
    json_auto_t *build = NULL;

    TRY(load_from_path(request, &build, err));
    TRY(untyped_query(NULL, NULL, err,
                      "UPDATE builds SET " BUILD_ENDS ", state = 'canceled',"
                      "  error = 'the build was canceled' WHERE id = $1 AND completed_at IS NULL",
                      json_get_text(build, "id")));
    return build_get(request, err);
}

int build_read_log(const char *id, int64_t after, PGresult **lines, struct error *err)
{
    return untyped_query(NULL, lines, err,
                         "SELECT line, to_json(logged_at) #>> '{}' AS time, source, message"
                         " FROM build_logs WHERE build_id = $1 AND line > $2::bigint"
                         " ORDER BY line LIMIT $3",
                         id, DECIMAL(after), DECIMAL(MAX_LOG_LINES));
}

/* Sends all that the log has after line `*after`, and moves that on. */
static int send_log(struct request *request, const char *id, int64_t *after, struct error *err)
{
    AUTO_RESULT PGresult *lines = NULL;
    int count;

    while ((count = build_read_log(id, *after, &lines, err)) > 0) {
        for (int row = 0; row < count; row++) {
            *after = untyped_integer(lines, row, "line");
            TRY(sse_send(request, "log", *after,
                         json_pack("{s:s,s:s,s:s}", "time", untyped_text(lines, row, "time"),
                                   "source", untyped_text(lines, row, "source"), "message",
                                   untyped_text(lines, row, "message")),
                         err));
        }
    }
    return count;
}

/* The log of a build that has ended is whole, so the record is read first. */
int build_events(struct request *request, struct error *err)
{
    json_auto_t *build = NULL;
    int64_t after = 0, quiet_until = 0;

    TRY(sse_last_id(request, &after, err));
    TRY(load_from_path(request, &build, err));
    sse_begin(request, 200);
    for (;;) {
        TRY(send_log(request, json_get_text(build, "id"), &after, err));
        if (json_get_text(build, "completed_at"))
            break;
        if (now_ms() >= quiet_until) {
            TRY(sse_keep_alive(request, err));
            quiet_until = deadline_in(SSE_QUIET_MS);
        }
        if (fiber_sleep(POLL_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
        TRY(load_from_path(request, &build, err));
    }
    TRY(sse_send(request, "finished", NO_EVENT_ID, TAKE(build), err));
    http_end(request->http);
    return 0;
}
