#include "services/api/request.h"

#include <string.h>

const struct refusal_row refusal_rows[] = {
    [NOT_REFUSED] = {500, "internal", true},
    [INVALID_REQUEST] = {400, "invalid_request"},
    [WRONG_METHOD] = {405, "invalid_request"},
    [BODY_TOO_LARGE] = {413, "invalid_request"},
    [NOT_JSON] = {415, "invalid_request"},
    [UNAUTHORIZED] = {401, "unauthorized"},
    [FORBIDDEN] = {403, "forbidden"},
    [NOT_FOUND] = {404, "not_found"},
    [CONFLICT] = {409, "conflict"},
    [IN_USE] = {409, "conflict", true},
    [IDEMPOTENCY_CONFLICT] = {409, "idempotency_conflict"},
    [FAILED_PRECONDITION] = {412, "failed_precondition"},
    [RATE_LIMITED] = {429, "rate_limited", true},
    [UPSTREAM_ERROR] = {502, "upstream_error"},
    [SERVICE_UNAVAILABLE] = {503, "service_unavailable", true},
};

const char *request_parameter(const struct request *request, const char *name)
{
    return json_get_text(request->parameters, name);
}

bool request_accepts_events(const struct request *request)
{
    return strcasestr(http_header(request->http, "accept") ?: "", "text/event-stream") != NULL;
}

void request_mark(struct request *request, enum refusal refusal)
{
    request->refusal = refusal;
    json_array_clear(request->details);
}

void request_blame(struct request *request, const char *field, struct error *err)
{
    request_mark(request, INVALID_REQUEST);
    request_add_detail(request, "field", field);
    error_prefix(err, "%s", field);
}

void request_add_detail(struct request *request, const char *key, const char *value)
{
    json_array_append_new(request->details,
                          json_pack("{s:s,s:o}", "key", key, "value", json_text(value)));
}

int reply_text(struct request *request, unsigned status, const char *content_type, const char *text)
{
    struct buffer body = {0};

    buffer_append(&body, text, strlen(text));
    http_answer(request->http, status, content_type, &body);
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
