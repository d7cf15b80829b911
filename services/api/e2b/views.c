#include "services/api/e2b/views.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/api/e2b/identity.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/metadata.h"

/* Clients judge by this which features they may use. */
#define ENVD_VERSION "0.6.4"
#define CLIENT_ID "berth"
#define MAX_PAGE_SIZE 100
#define MAX_WORD_LENGTH 384
#define MAX_FILTER_LENGTH KIB(32)

/* clang-format off */
#define IS_VISIBLE "s.state NOT IN ('creating', 'deleted') AND desired <> 'deleted' AND attempt_id IS NULL"
#define LISTED_ITEM \
    "jsonb_build_object('sandboxID', replace(substr(id, 5), '-', '')," \
    " 'templateID', coalesce(template, ''), 'alias', coalesce(template, '')," \
    " 'clientID', '" CLIENT_ID "', 'envdVersion', '" ENVD_VERSION "'," \
    " 'startedAt', created_at, 'endAt', coalesce(" EXPIRES_AT ", rested_at, 'now')," \
    " 'cpuCount', vcpu, 'memoryMB', memory_mib, 'diskSizeMB', disk_mib," \
    " 'state', CASE WHEN " E2B_IS_RUNNING " THEN 'running' ELSE 'paused' END," \
    " 'metadata', (SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each_text(metadata))," \
    " 'pausedRetentionSeconds', retention_ms / 1000, 'expiresAt', " RETENTION_ENDS_AT ")"
#define DETAILS \
    "coalesce(e2b, '{}') || jsonb_strip_nulls(jsonb_build_object(" \
    " 'pauseMode', CASE s.state WHEN 'suspended' THEN 'full' WHEN 'stopped' THEN 'filesystem' END," \
    " 'lifecycle', jsonb_build_object('autoResume', idle_policy -> 'wake_on' ? 'access'," \
    "  'onTimeout', CASE term_action WHEN 'delete' THEN 'kill' ELSE 'pause' END)))"
/* clang-format on */

static int refuse_unknown(struct request *request, struct error *err)
{
    return refuse(request, err, NOT_FOUND, "there is no sandbox %s",
                  request_parameter(request, "sandbox"));
}

int e2b_load(struct request *request, struct id *sandbox_id, PGresult **row, struct error *err)
{
    TRY(e2b_take_sandbox(request, sandbox_id, err));

    int found = untyped_query(NULL, row, err,
                              "SELECT state, desired, template, term_ms, vcpu, e2b,"
                              "  (extract(epoch FROM created_at) * 1e6)::bigint created_us,"
                              "  " E2B_IS_RUNNING " is_running"
                              " FROM sandboxes s WHERE id = $1 AND org_id = $2 AND " IS_VISIBLE,
                              sandbox_id->text, request->org_id.text);
    return found ?: refuse_unknown(request, err);
}

int e2b_handle_view(const struct request *request, const char *sandbox_id, const char *template,
                    json_t **view, struct error *err)
{
    AUTO_FREE char *domain = e2b_domain(request->http);
    const char *key_hash = request->key_hash.text;

    TRY(e2b_grant_tokens(request, sandbox_id, err));
    *view =
        json_pack("{s:s,s:s,s:s*,s:s,s:s,s:o,s:s,s:s}", "sandboxID", id_digits(sandbox_id).text,
                  "templateID", template ?: "", "alias", template, "clientID", CLIENT_ID,
                  "envdVersion", ENVD_VERSION, "domain", json_text(domain), "envdAccessToken",
                  e2b_token_of(E2B_ACCESS_TOKEN, sandbox_id, key_hash).text, "trafficAccessToken",
                  e2b_token_of(E2B_TRAFFIC_TOKEN, sandbox_id, key_hash).text);
    return 0;
}

int e2b_get(struct request *request, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    json_t *handle;
    struct id id;
    int found;

    TRY(e2b_take_sandbox(request, &id, err));
    TRY(found = untyped_query(NULL, &row, err,
                              "SELECT template, " LISTED_ITEM " || " DETAILS " item"
                              " FROM sandboxes s WHERE id = $1 AND org_id = $2 AND " IS_VISIBLE,
                              id.text, request->org_id.text));
    if (!found)
        return refuse_unknown(request, err);
    TRY(e2b_handle_view(request, id.text, untyped_text(row, 0, "template"), &handle, err));

    json_t *view = untyped_json(row, 0, "item");
    json_object_update_new(view, handle);
    json_object_del(view, "trafficAccessToken");
    return reply_json(request, 200, view);
}

/* Clients encode each key and value twice, the second time as a form does. */
static json_t *decode_part(const char *text)
{
    json_auto_t *once = http_unescape(text, strlen(text));
    json_auto_t *twice = http_unescape(json_string_value(once), json_string_length(once));

    return json_text(json_string_value(twice));
}

static json_t *wanted_metadata(const char *pairs)
{
    AUTO_FREE char *copy = xstrdup(pairs);
    json_t *filter = json_object();

    for (char *rest = copy, *value; (value = strsep(&rest, "&"));) {
        json_auto_t *key = decode_part(strsep(&value, "="));

        if (value)
            json_object_set_new(filter, json_string_value(key), decode_part(value));
    }
    return filter;
}

int e2b_list(struct request *request, struct error *err)
{
    const char *metadata = NULL, *states = NULL, *order = "desc", *since = NULL, *template = NULL;
    struct input query = input_of_query(request);
    AUTO_RESULT PGresult *rows = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(input_text(&query, "metadata", MAY, MAX_FILTER_LENGTH, &metadata, err));
    TRY(input_text(&query, "state", MAY, MAX_WORD_LENGTH, &states, err));
    TRY(input_choice(&query, "order", MAY, TEXTS("asc", "desc"), &order, err));
    TRY(input_text(&query, "startedAfter", MAY, MAX_WORD_LENGTH, &since, err));
    TRY(input_text(&query, "template", MAY, MAX_WORD_LENGTH, &template, err));

    AUTO_METADATA_FILTER struct metadata_filter filter =
        metadata_filter_of(wanted_metadata(metadata));
    int result = untyped_search(
        &rows, err,
        "SELECT id AS key, " LISTED_ITEM " item FROM sandboxes s"
        " WHERE org_id = $1 AND s.state <> 'deleted' AND " IS_VISIBLE
        "  AND ($2::text IS NULL OR CASE $4 WHEN 'asc' THEN id > $2 ELSE id < $2 END)"
        "  AND (CASE WHEN " E2B_IS_RUNNING " THEN 'running' ELSE 'paused' END"
        "    = ANY (string_to_array($5, ','))) IS NOT false"
        "  AND (created_at > $6) IS NOT false"
        "  AND ($7::text IS NULL OR $7 IN (template, split_part(template, ':', 1), snapshot_id))"
        "  AND " HAS_METADATA("$8",
                              "$9") " ORDER BY CASE $4 WHEN 'asc' THEN id END, id DESC LIMIT $3",
        request->org_id.text, page.after, DECIMAL(page.limit + 1), order, states, since, template,
        filter.pairs, filter.path);
    if (result == -EINVAL)
        return refuse(request, err, INVALID_REQUEST,
                      "startedAfter must be a time in RFC 3339, and each filter UTF-8");
    return result < 0 ? result : e2b_page_reply(request, &page, rows, err);
}

int e2b_page_read(struct request *request, struct e2b_page *page, struct error *err)
{
    struct input query = input_of_query(request);

    *page = (struct e2b_page){MAX_PAGE_SIZE};
    TRY(input_integer(&query, "limit", MAY, 1, MAX_PAGE_SIZE, &page->limit, err));
    TRY(input_text(&query, "nextToken", MAY, MAX_WORD_LENGTH, &page->after, err));
    return text_is_ascii(page->after ?: "")
               ? 0
               : input_refuse(&query, "nextToken", err, "is not one that a page gave");
}

int e2b_page_reply(struct request *request, const struct e2b_page *page, const PGresult *rows,
                   struct error *err)
{
    json_auto_t *items = json_array();

    for (int row = 0; row < PQntuples(rows) && row < page->limit; row++)
        TRY(request_gather(request, items, untyped_json(rows, row, "item"), err));
    if (PQntuples(rows) > page->limit)
        http_set_header(request->http, "X-Next-Token",
                        untyped_text(rows, (int)page->limit - 1, "key"));
    return reply_json(request, 200, TAKE(items));
}

int e2b_refuse_unsupported(const struct input *input, const char *const *names, struct error *err)
{
    for (; *names; names++) {
        const json_t *value = input_get(input, *names);

        if (value && (!json_is_array(value) || json_array_size(value) > 0))
            return refuse(input->request, err, NOT_SUPPORTED, "%s%s is not supported",
                          input->prefix, *names);
    }
    return 0;
}
