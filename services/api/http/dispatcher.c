#include "services/api/http/dispatcher.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "services/api/auth/auth.h"
#include "services/api/auth/revocation.h"
#include "services/api/http/route.h"
#include "services/api/limits/anonymous_rate_limit.h"
#include "services/api/limits/rate_limit.h"

static const struct {
    const char *parameter, *prefix;
} id_parameters[] = {
    {"sandbox_id", "sbx_"},  {"operation_id", "op_"}, {"snapshot_id", "snap_"},
    {"process_id", "proc_"}, {"api_key_id", "key_"},
};

static bool matches(const char *pattern, const char *path, json_t *parameters)
{
    json_object_clear(parameters);
    while (*pattern) {
        if (*pattern == '*')
            return !*path || *path == '/';
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }

        size_t name_length = strcspn(++pattern, "}"), length = strcspn(path, "/:");
        if (length == 0)
            return false;
        json_object_setn_new_nocheck(parameters, pattern, name_length, http_unescape(path, length));
        pattern += name_length + 1;
        path += length;
    }
    return *path == '\0';
}

static int find_route(struct request *request, const struct surface **found, struct error *err)
{
    const struct http *http = request->http;
    const char *method = text_equal(http->method, "HEAD") ? "GET" : http->method;
    AUTO_BUFFER struct buffer allowed = {0};

    for (const struct surface *surface = surfaces; surface->routes; surface++) {
        const char *path = text_after(http->path, surface->prefix);

        if (surface->serves && !surface->serves(http))
            continue;

        for (const struct route *route = surface->routes; path && route->method; route++) {
            if (!matches(route->pattern, path, request->parameters))
                continue;
            *found = surface;
            request->route = route;
            if (text_equal(route->method, method) || text_equal(route->method, "*"))
                return 0;
            buffer_printf(&allowed, "%s%s", allowed.length ? ", " : "", route->method);
        }
    }
    if (allowed.length == 0)
        return refuse(request, err, NOT_FOUND, "there is no route %s; /openapi.json lists them",
                      http->path);
    http_set_header(request->http, "Allow", allowed.data);
    return refuse(request, err, WRONG_METHOD, "%s takes %s, not %s", http->path, allowed.data,
                  http->method);
}

static int check_no_nul(struct request *request, json_t *texts, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (texts, name, value)
        if (strlen(json_string_value(value)) != json_string_length(value))
            return refuse_field(request, err, name, "must not contain a NUL");
    return 0;
}

static int check_parameters(struct request *request, struct error *err)
{
    const char *name;
    json_t *given;

    TRY(check_no_nul(request, request->parameters, err));
    /* Any parameter may be used in a database query, which requires UTF-8. */
    json_object_foreach (request->parameters, name, given) {
        AUTO_FREE char *valid = text_to_valid_utf8(json_string_value(given));

        if (!text_equal(valid, json_string_value(given)))
            return refuse_field(request, err, name, "must be UTF-8");
    }
    /* A catch-all route proxies the query to a guest, so it is not checked here. */
    if (!text_equal(request->route->method, "*"))
        TRY(check_no_nul(request, request->http->query, err));
    for (size_t i = 0; i < COUNT(id_parameters); i++) {
        const char *value = request_parameter(request, id_parameters[i].parameter);

        if (value && !id_is_valid(value, id_parameters[i].prefix))
            return refuse_field(request, err, id_parameters[i].parameter, "must be %s and a UUID",
                                id_parameters[i].prefix);
    }
    return 0;
}

static int read_json(struct request *request, struct error *err)
{
    static const char byte_order_mark[] = "\uFEFF";
    const char *type = http_header(request->http, "content-type") ?: JSON_TYPE;
    AUTO_BUFFER struct buffer text = {0};

    if (http_read_all(request->http, request->route->json_limit, &text, err) < 0)
        return err->code == EFBIG ? refuse(request, err, BODY_TOO_LARGE, "%s", err->message)
                                  : failed(err);
    if (text.length == 0) {
        request->body = json_object();
        return 0;
    }
    if (!strcasestr(type, "json"))
        return refuse(request, err, NOT_JSON, "Content-Type must be " JSON_TYPE ", not %s", type);
    if (text_after(text.data, byte_order_mark))
        buffer_consume(&text, strlen(byte_order_mark));
    request_release_memory(request, text.length);
    return request_parse_body(request, buffer_bytes(&text), err);
}

static int serve(struct request *request, const struct surface **surface, struct error *err)
{
    TRY(find_route(request, surface, err));
    TRY(auth_check(request, request->route->access, err));
    /*
     * A route that needs no credentials either responds at once, or applies the limits itself once
     * it knows the organization.
     */
    if (request->route->access != ANYONE)
        TRY(rate_limit_request(request, err));
    TRY(check_parameters(request, err));
    if (request->route->json_limit)
        TRY(read_json(request, err));
    return request->route->handle(request, err);
}

static void assign_request_id(struct request *request)
{
    const char *given = http_header(request->http, "x-request-id")
                            ?: http_header(request->http, "x-correlation-id");

    if (text_made_of(given, LETTERS DIGITS "._:-", sizeof(request->id) - 1))
        FORMAT(request->id, "%s", given);
    else
        FORMAT(request->id, "%s", id_new("req_").text);
    http_set_header(request->http, "X-Request-Id", request->id);
}

static void send_error_response(struct request *request, const struct surface *surface,
                                const struct error *err)
{
    if (request->refusal == NOT_REFUSED && err->code == ENOTCONN)
        request->refusal = SERVICE_UNAVAILABLE;
    if (request->refusal == NOT_REFUSED && err->code == EDQUOT)
        request->refusal = QUOTA_EXCEEDED;
    if (request->refusal == NOT_REFUSED && err->code == EUSERS)
        request->refusal = RATE_LIMITED;
    if (request->refusal == NOT_REFUSED)
        log_error("%s %s (%s): %s", request->route->method, request->route->pattern, request->id,
                  err->message);
    if (http_has_responded(request->http))
        return;

    const struct refusal_info *refusal = &refusal_table[request->refusal];
    if (refusal->retryable)
        http_set_header(request->http, "Retry-After", "1");
    reply_json(request, refusal->status, surface->describe_failure(request, refusal, err->message));
}

void router_dispatch(struct http *http)
{
    struct request request = {http, .parameters = json_object(), .details = json_array()};
    const struct surface *surface = default_surface;
    AUTO_REVOCABLE struct revocable revocable = {0};
    struct error err;

    assign_request_id(&request);
    http_set_header(http, "X-Content-Type-Options", "nosniff");
    revocable_start(&revocable, &request);

    int result = anonymous_throttle(&request, &err);
    if (result == 0)
        result = serve(&request, &surface, &err);
    if (result < 0 && request.is_revoked)
        result = refuse(&request, &err, UNAUTHORIZED, "the API key or sign-in has been revoked");
    if (!*request.org_id.text && result != -ECANCELED)
        anonymous_count(&request, &err);
    if (result < 0 && err.code != ECANCELED)
        send_error_response(&request, surface, &err);
    json_decref(request.parameters);
    json_decref(request.body);
    json_decref(request.details);
}
