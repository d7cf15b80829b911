#include "services/api/templates/builds.h"

#include "bus/bus.h"
#include "schemas/build_state.h"
#include "services/api/http/idempotency.h"
#include "services/api/http/paging.h"
#include "services/api/http/sse.h"
#include "services/api/limits/quota.h"
#include "services/api/templates/build_recipe.h"
#include "services/api/templates/releases.h"

#define MAX_UNFINISHED 100
/* A cached build ends almost at once, so a stream's first polls come sooner. */
#define POLL_INTERVAL_MS 200
#define FIRST_POLL_INTERVAL_MS 20
#define FIRST_POLLS 50

static void publish_requested(struct request *request, const char *template, const char *id)
{
    bus_publish(
        (struct publication){BUILD_REQUESTED,
                             id,
                             {.org_id = request->org_id.text},
                             MESSAGE(build, id, template, build_state_name(BUILD_STATE_QUEUED))});
}

static int commit_build(struct request *request, const char *template, const char *id,
                        const json_t *recipe, bool is_incomplete, struct error *err)
{
    struct new_build build = {
        .id = id,
        .org_id = request->org_id.text,
        .template = template,
        .recipe = recipe,
        .is_incomplete = is_incomplete,
        .max_unfinished = MAX_UNFINISHED,
    };
    bool has_room;

    TRY(quota_check_storage(request, err));
    TRY(quota_check(request, QUOTA_RELEASES, request->org_id.text, NULL, err));
    TRY(template_check_tag_quota(request, template, json_object_get(recipe, "tags"), err));
    TRY(db_build_insert(&build, &has_room, err));
    /* Harbor waits and retries if it finds "maximum number of concurrent". */
    if (!has_room)
        return refuse(request, err, RATE_LIMITED,
                      "the organization has the maximum number of concurrent builds, which is %d",
                      MAX_UNFINISHED);
    return 0;
}

int build_reserve(struct request *request, const char *template, const char *id,
                  json_t *partial_recipe, struct error *err)
{
    TRY(template_check_name(request, "name", template, err));
    TRY(recipe_check_tags_and_resources(&(struct input){request, partial_recipe}, err));
    return commit_build(request, template, id, partial_recipe, true, err);
}

int build_start(struct request *request, const char *template, const char *id, json_t *rest,
                struct error *err)
{
    json_auto_t *build = NULL;

    TRY(build_load(request, template, id, &build, err));
    TRY(recipe_check(&(struct input){request, rest}, err));
    TRY(db_build_complete_recipe(id, rest, err));
    publish_requested(request, template, id);
    return 0;
}

int build_load(struct request *request, const char *template, const char *id, json_t **build,
               struct error *err)
{
    json_t *view = NULL;

    if (text_is_name(id))
        TRY(db_build_view(request->org_id.text, template, id, &view, err));
    if (!view)
        return refuse(request, err, NOT_FOUND, "the template '%s' has no build %s", template, id);
    json_decref(*build);
    *build = view;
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
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    json_t *build = NULL;

    TRY(template_check_name(request, "template_name", template, err));
    TRY(idempotency_begin(request, &idempotency, err));
    TRY(recipe_check(&body, err));
    TRY(input_check_storable(&body, err));

    struct id id = id_with_prefix(BUILD_PREFIX, idempotency.uuid.text);
    TRY(commit_build(request, template, id.text, request->body, false, err));
    publish_requested(request, template, id.text);
    TRY(build_load(request, template, id.text, &build, err));
    return reply_json(request, 202, build);
}

int builds_list(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    if (template)
        TRY(template_check_name(request, "template_name", template, err));
    TRY(page_read(request, &page, err));
    TRY(db_build_list(request->org_id.text, template, page_range(&page), &rows, err));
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
    TRY(db_build_cancel(json_get_text(build, "id"), err));
    return build_get(request, err);
}

int build_read_log(const char *id, int64_t after, struct build_log_row **lines, struct error *err)
{
    return db_build_log_read(id, after, MAX_LOG_LINES, lines, err);
}

/* Sends every line that follows line number `*after`, and advances that number. */
static int send_log(struct request *request, const char *id, int64_t *after, struct error *err)
{
    AUTO_ROWS struct build_log_row *lines = NULL;

    do {
        TRY(build_read_log(id, *after, &lines, err));
        for (size_t i = 0; i < db_row_count(lines); i++) {
            *after = lines[i].line;
            TRY(sse_send(request, "log", *after,
                         json_pack("{s:s,s:s,s:s}", "time", lines[i].time, "source",
                                   lines[i].source, "message", lines[i].message),
                         err));
        }
    } while (lines);
    return 0;
}

/* The build is read before its log, so that if it has ended, the log that is read is complete. */
int build_events(struct request *request, struct error *err)
{
    json_auto_t *build = NULL;
    int64_t after = 0, keep_alive_at = 0;

    TRY(sse_last_id(request, &after, err));
    TRY(load_from_path(request, &build, err));
    sse_begin(request, 200);
    for (int64_t polls = 0;; polls++) {
        TRY(send_log(request, json_get_text(build, "id"), &after, err));
        if (json_get_text(build, "completed_at"))
            break;
        if (now_ms() >= keep_alive_at) {
            TRY(sse_keep_alive(request, err));
            keep_alive_at = deadline_in(SSE_KEEPALIVE_INTERVAL);
        }
        if (fiber_sleep(polls < FIRST_POLLS ? FIRST_POLL_INTERVAL_MS : POLL_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
        TRY(load_from_path(request, &build, err));
    }
    TRY(sse_send(request, "finished", NO_EVENT_ID, TAKE(build), err));
    http_end(request->http);
    return 0;
}
