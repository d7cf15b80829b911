#include "services/api/e2b/views.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/api/e2b/identity.h"

#define MAX_PAGE_SIZE 100
#define MAX_WORD_LENGTH 384
#define MAX_FILTER_LENGTH KIB(32)

static int refuse_unknown(struct request *request, struct error *err)
{
    return refuse(request, err, NOT_FOUND, "there is no sandbox %s",
                  request_parameter(request, "sandbox"));
}

int e2b_load(struct request *request, struct id *sandbox_id, struct e2b_sandbox_row **row,
             struct error *err)
{
    TRY(e2b_read_sandbox_id(request, sandbox_id, err));

    TRY(db_sandbox_get_e2b(request->org_id.text, sandbox_id->text, row, err));
    return *row ? 0 : refuse_unknown(request, err);
}

int e2b_connection_view(const struct request *request, const char *sandbox_id, const char *template,
                        json_t **view, struct error *err)
{
    AUTO_FREE char *domain = e2b_domain(request->http);
    const char *key_hash = request->key_hash.text;

    TRY(e2b_grant_tokens(request, sandbox_id, err));
    *view =
        json_pack("{s:s,s:s,s:s*,s:s,s:s,s:o,s:s,s:s}", "sandboxID", id_digits(sandbox_id).text,
                  "templateID", template ?: "", "alias", template, "clientID", E2B_CLIENT_ID,
                  "envdVersion", E2B_ENVD_VERSION, "domain", json_text(domain), "envdAccessToken",
                  e2b_token_of(E2B_ACCESS_TOKEN, sandbox_id, key_hash).text, "trafficAccessToken",
                  e2b_token_of(E2B_TRAFFIC_TOKEN, sandbox_id, key_hash).text);
    return 0;
}

int e2b_get(struct request *request, struct error *err)
{
    AUTO_ROWS struct e2b_sandbox_view_row *row = NULL;
    json_t *connection_view;
    struct id id;

    TRY(e2b_read_sandbox_id(request, &id, err));
    TRY(db_sandbox_view_e2b(request->org_id.text, id.text, &row, err));
    if (!row)
        return refuse_unknown(request, err);
    TRY(e2b_connection_view(request, id.text, row->template, &connection_view, err));

    json_t *view = json_incref(row->item);
    json_object_update_new(view, connection_view);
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

static json_t *parse_metadata_filter(const char *pairs)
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
    AUTO_ROWS struct page_row *rows = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(input_text(&query, "metadata", FIELD_OPTIONAL, MAX_FILTER_LENGTH, &metadata, err));
    TRY(input_text(&query, "state", FIELD_OPTIONAL, MAX_WORD_LENGTH, &states, err));
    TRY(input_choice(&query, "order", FIELD_OPTIONAL, TEXTS("asc", "desc"), &order, err));
    TRY(input_text(&query, "startedAfter", FIELD_OPTIONAL, MAX_WORD_LENGTH, &since, err));
    TRY(input_text(&query, "template", FIELD_OPTIONAL, MAX_WORD_LENGTH, &template, err));

    json_auto_t *pairs = parse_metadata_filter(metadata);
    struct e2b_sandbox_filter filter = {
        .states = states,
        .created_after = since,
        .template = template,
        .metadata = pairs,
        .oldest_first = text_equal(order, "asc"),
    };
    int result =
        db_sandbox_list_e2b(request->org_id.text, &filter, e2b_page_range(&page), &rows, err);
    if (result == -EINVAL)
        return refuse(request, err, INVALID_REQUEST,
                      "startedAfter must be a time in RFC 3339, and each filter UTF-8");
    return result < 0 ? result : e2b_page_reply(request, &page, rows, err);
}

int e2b_page_read(struct request *request, struct e2b_page *page, struct error *err)
{
    struct input query = input_of_query(request);

    *page = (struct e2b_page){MAX_PAGE_SIZE};
    TRY(input_integer(&query, "limit", FIELD_OPTIONAL, 1, MAX_PAGE_SIZE, &page->limit, err));
    TRY(input_text(&query, "nextToken", FIELD_OPTIONAL, MAX_WORD_LENGTH, &page->after, err));
    return text_is_ascii(page->after ?: "")
               ? 0
               : input_refuse(&query, "nextToken", err, "is not a token from a previous page");
}

struct db_page e2b_page_range(const struct e2b_page *page)
{
    return (struct db_page){page->after, page->limit + 1};
}

int e2b_page_reply(struct request *request, const struct e2b_page *page,
                   const struct page_row *rows, struct error *err)
{
    json_auto_t *items = json_array();
    int64_t count = (int64_t)db_row_count(rows);

    for (int64_t i = 0; i < count && i < page->limit; i++)
        TRY(request_append_item(request, items, json_parse(rows[i].item), err));
    if (count > page->limit)
        http_set_header(request->http, "X-Next-Token", rows[page->limit - 1].key);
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
