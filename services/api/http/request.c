#include "services/api/http/request.h"

#include <string.h>

const struct refusal_info refusal_table[] = {
    [NOT_REFUSED] = {"internal", 500, true},
    [INVALID_REQUEST] = {"invalid_request", 400},
    [WRONG_METHOD] = {"invalid_request", 405},
    [BODY_TOO_LARGE] = {"invalid_request", 413},
    [NOT_JSON] = {"invalid_request", 415},
    [UNAUTHORIZED] = {"unauthorized", 401},
    [FORBIDDEN] = {"forbidden", 403},
    [NOT_FOUND] = {"not_found", 404},
    [CONFLICT] = {"conflict", 409},
    [IN_USE] = {"conflict", 409, true},
    [IDEMPOTENCY_CONFLICT] = {"idempotency_conflict", 409},
    [FAILED_PRECONDITION] = {"failed_precondition", 412},
    [RATE_LIMITED] = {"rate_limited", 429, true},
    [QUOTA_EXCEEDED] = {"quota_exceeded", 429},
    [NOT_SUPPORTED] = {"not_supported", 501},
    [NO_SPACE] = {"failed_precondition", 507},
    [UPSTREAM_ERROR] = {"upstream_error", 502},
    [SERVICE_UNAVAILABLE] = {"service_unavailable", 503, true},
};

const char *request_parameter(const struct request *request, const char *name)
{
    return json_get_text(request->parameters, name);
}

bool request_accepts_events(const struct request *request)
{
    return strcasestr(http_header(request->http, "accept") ?: "", "text/event-stream") != NULL;
}

int request_reserve(struct request *request, enum resource resource, size_t amount,
                    struct error *err)
{
    if (share_reserve(&request->http->share, resource, (int64_t)amount, err) == 0)
        return 0;
    request_set_refusal(request, RATE_LIMITED);
    return failed(err);
}

void request_release_memory(struct request *request, size_t bytes)
{
    share_release(&request->http->share, MEMORY, (int64_t)bytes);
}

int request_append_item(struct request *request, json_t *array, json_t *item, struct error *err)
{
    json_array_append_new(array, item);
    return request_reserve(request, MEMORY, json_footprint(item), err);
}

/* Reserves twice the body's size, to cover what handlers decode or copy from it. */
static int reserve_for_body(struct request *request, struct error *err)
{
    size_t cost = 2 * json_footprint(request->body);

    request_release_memory(request, request->body_cost);
    request->body_cost = 0;
    TRY(request_reserve(request, MEMORY, cost, err));
    request->body_cost = cost;
    return 0;
}

int request_parse_body(struct request *request, struct bytes text, struct error *err)
{
    json_error_t parse_error;

    json_decref(request->body);
    /* NUL is allowed here, so that the error can later name the field that contains it. */
    request->body = json_parse_untrusted(
        text, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &parse_error);
    if (json_is_object(request->body))
        return reserve_for_body(request, err);
    if (request->body)
        return refuse_field(request, err, "body", "must be a JSON object");

    /* What follows "near" quotes the body, which may hold a secret. */
    const char *quotation = strstr(parse_error.text, " near '") ?: strchr(parse_error.text, '\0');
    return refuse_field(request, err, "body", "not valid JSON at line %d, column %d: %.*s",
                        parse_error.line, parse_error.column, (int)(quotation - parse_error.text),
                        parse_error.text);
}

void request_set_refusal(struct request *request, enum refusal refusal)
{
    request->refusal = refusal;
    request->guest_errno = 0;
    json_array_clear(request->details);
}

void request_set_invalid_field(struct request *request, const char *field, struct error *err)
{
    request_set_refusal(request, INVALID_REQUEST);
    request_add_detail(request, "field", field);
    error_prefix(err, "%s", field);
}

void request_add_detail(struct request *request, const char *key, const char *value)
{
    json_array_append_new(request->details,
                          json_pack("{s:s,s:o}", "key", key, "value", json_text(value)));
}

const char *request_detail(const struct request *request, const char *key)
{
    json_t *detail;
    size_t index;

    json_array_foreach (request->details, index, detail)
        if (text_equal(json_get_text(detail, "key"), key))
            return json_get_text(detail, "value");
    return NULL;
}

int reply_text(struct request *request, unsigned status, const char *content_type, const char *text)
{
    struct buffer body = {0};

    buffer_append(&body, text, strlen(text));
    http_respond(request->http, status, content_type, &body);
    return 0;
}

int reply_constant(struct request *request, const char *content_type, const char *text)
{
    http_respond(request->http, 200, content_type, &(struct buffer){(char *)text, strlen(text)});
    return 0;
}

int reply_json(struct request *request, unsigned status, json_t *body)
{
    json_auto_t *owned = body;
    AUTO_FREE char *text = json_serialize(owned);

    return reply_text(request, status, JSON_TYPE, text);
}

int reply_ok(struct request *request)
{
    return reply_text(request, 200, JSON_TYPE, "{\"ok\":true}");
}

int reply_no_content(struct request *request)
{
    return reply_text(request, 204, NULL, "");
}
