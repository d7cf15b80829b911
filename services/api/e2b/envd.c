#include "services/api/e2b/envd.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "schemas/lifecycle.h"
#include "services/api/e2b/identity.h"
#include "services/api/http/route.h"

#define STREAM_TYPE "application/connect+json"
#define DEFAULT_KEEPALIVE_S 90
#define MAX_TIMEOUT_MS 9999999999LL

enum { FLAG_END = 2 };

struct __attribute__((packed)) frame_head {
    uint8_t flags;
    uint32_t length; /* big-endian */
};

static const char *const connect_codes[] = {
    [INVALID_REQUEST] = "invalid_argument",
    [WRONG_METHOD] = "unimplemented",
    [BODY_TOO_LARGE] = "resource_exhausted",
    [NOT_JSON] = "unimplemented",
    [UNAUTHORIZED] = "unauthenticated",
    [FORBIDDEN] = "permission_denied",
    [NOT_FOUND] = "not_found",
    [CONFLICT] = "already_exists",
    [FAILED_PRECONDITION] = "failed_precondition",
    [RATE_LIMITED] = "resource_exhausted",
    [NOT_SUPPORTED] = "unimplemented",
    [UPSTREAM_ERROR] = "unavailable",
    [SERVICE_UNAVAILABLE] = "unavailable",
};

static int refuse_missing(struct request *request, struct error *err)
{
    return refuse(request, err, UPSTREAM_ERROR, E2B_SANDBOX_NOT_FOUND ": %s", err->message);
}

/* Refuses a stream whose sandbox has gone. The SDKs use the same words for a dropped connection. */
static int refuse_ended(struct request *request, struct error *err)
{
    const char *state = request_detail(request, "state");

    if (state && !text_equal(state, sandbox_state_name(STATE_DELETING)))
        return refuse_missing(request, err);
    return refuse(request, err, UPSTREAM_ERROR,
                  E2B_SANDBOX_NOT_FOUND ": the sandbox was killed or reached its end of life");
}

static bool is_missing_or_not_running(const struct request *request)
{
    return request->refusal == NOT_FOUND || request->refusal == CONFLICT;
}

int envd_find(struct request *request, struct target *target, struct error *err)
{
    int result = target_find(request, request_parameter(request, "sandbox_id"), target, err);

    return result < 0 && is_missing_or_not_running(request) ? refuse_missing(request, err) : result;
}

int envd_begin(struct envd *envd, struct request *request, struct error *err)
{
    const struct http *http = request->http;
    int64_t keepalive_s = DEFAULT_KEEPALIVE_S;

    text_to_integer(http_header(http, "keepalive-ping-interval"), 1, DEFAULT_KEEPALIVE_S,
                    &keepalive_s);
    text_to_integer(http_header(http, "connect-timeout-ms"), 1, MAX_TIMEOUT_MS, &envd->timeout_ms);
    envd->request = request;
    envd->user = e2b_basic_user(http);
    envd->keepalive_ms = SECONDS(keepalive_s);
    envd->deadline = envd->timeout_ms ? deadline_in(envd->timeout_ms) : NO_DEADLINE;
    return envd_find(request, &envd->target, err);
}

int envd_open(struct envd *envd, struct request *request, struct error *err)
{
    TRY(envd_begin(envd, request, err));
    return agent_connection_open(&envd->connection, request, &envd->target, err);
}

/* The agent reports an unknown user as an invalid field, but E2B reports it as unauthenticated. */
static void translate_unknown_user(struct request *request)
{
    if (request->refusal == INVALID_REQUEST && text_equal(request_detail(request, "field"), "user"))
        request->refusal = UNAUTHORIZED;
}

void envd_done(struct envd *envd)
{
    if (envd->request)
        translate_unknown_user(envd->request);
    agent_connection_close(&envd->connection);
    target_done(&envd->target);
    buffer_done(&envd->input);
    free(envd->user);
}

/* Waits for the start of a message. There is no timeout between messages. */
static int wait_for_message(struct envd *envd, bool *ended, struct error *err)
{
    *ended = false;
    if (envd->input.length > 0)
        return 0;
    TRY(http_read_body(envd->request->http, &envd->input, ended, err));
    return *ended ? 0 : request_reserve(envd->request, MEMORY, envd->input.length, err);
}

static int require(struct envd *envd, size_t length, struct error *err)
{
    int result = http_read_at_least(envd->request->http, length, &envd->input, err);

    if (result == -EUSERS)
        request_set_refusal(envd->request, RATE_LIMITED);
    TRY(result);
    if (envd->input.length < length)
        return refuse(envd->request, err, INVALID_REQUEST, "the body ends inside a frame");
    return 0;
}

int envd_receive(struct envd *envd, bool *ended, struct error *err)
{
    struct request *request = envd->request;
    struct frame_head head;

    TRY(wait_for_message(envd, ended, err));
    if (*ended)
        return 0;
    TRY(require(envd, sizeof(head), err));
    memcpy(&head, envd->input.data, sizeof(head));

    size_t length = ntohl(head.length);
    if (head.flags != 0 || length > LARGE_BODY)
        return refuse(request, err, INVALID_REQUEST,
                      "a frame must be uncompressed, and at most %ld bytes", LARGE_BODY);
    TRY(require(envd, sizeof(head) + length, err));
    request_release_memory(request, sizeof(head) + length);
    TRY(request_parse_body(request, (struct bytes){envd->input.data + sizeof(head), length}, err));
    buffer_consume(&envd->input, sizeof(head) + length);

    /*
     * Move the rest to a new buffer, so that a stream does not keep the memory of its largest
     * message.
     */
    AUTO_BUFFER struct buffer used = envd->input;
    envd->input = (struct buffer){0};
    buffer_append(&envd->input, used.data, used.length);
    return 0;
}

static int send_frame(struct http *http, uint8_t flags, json_t *message, struct error *err)
{
    json_auto_t *owned = message;
    AUTO_FREE char *text = json_serialize(owned);
    struct frame_head head = {flags, htonl(strlen(text))};

    if (!http_has_responded(http))
        http_begin(http, 200, STREAM_TYPE, UNKNOWN_LENGTH);
    TRY(http_write(http, &head, sizeof(head), err));
    return http_write(http, text, strlen(text), err);
}

int envd_send(struct envd *envd, json_t *message, struct error *err)
{
    return send_frame(envd->request->http, 0, message, err);
}

int64_t envd_next_deadline(const struct envd *envd)
{
    return MIN(envd->deadline, deadline_in(envd->keepalive_ms));
}

int envd_time_out(struct envd *envd, struct error *err)
{
    envd->timed_out = true;
    return fail(err, ETIMEDOUT, "the call's timeout of %ld ms has passed", envd->timeout_ms);
}

int envd_keep_alive(struct envd *envd, json_t *message, struct error *err)
{
    json_auto_t *owned = message;

    return now_ms() >= envd->deadline ? envd_time_out(envd, err)
                                      : envd_send(envd, TAKE(owned), err);
}

static int serve_stream(struct envd *envd, envd_stream_handler *serve, struct error *err)
{
    struct request *request = envd->request;
    bool ended;

    if (!strcasestr(http_header(request->http, "content-type") ?: "", STREAM_TYPE))
        return refuse(request, err, NOT_JSON, "Content-Type must be " STREAM_TYPE);
    TRY(envd_receive(envd, &ended, err));
    if (ended)
        return refuse(request, err, INVALID_REQUEST, "the body contains no frame");

    int result = serve(envd, err);
    translate_unknown_user(request);
    if (result >= 0 || !is_missing_or_not_running(request) || request->guest_errno)
        return result;
    /* Once a stream has begun, only the sandbox itself can turn out to be missing. */
    if (http_has_responded(request->http))
        return refuse_ended(request, err);

    /* Before that it may be a process, so look whether the sandbox has gone during the call. */
    AUTO_TARGET struct target sandbox = {USE_MONITOR};
    TRY(envd_find(request, &sandbox, err));
    return result;
}

int envd_stream(struct request *request, enum sandbox_use use, envd_stream_handler *serve,
                struct error *err)
{
    AUTO_ENVD struct envd envd = {{use}};
    json_t *end = NULL;

    TRY(envd_begin(&envd, request, err));
    if (serve_stream(&envd, serve, err) == 0)
        end = json_object();
    else if (envd.timed_out)
        end = json_pack("{s:{s:s,s:s}}", "error", "code", "deadline_exceeded", "message",
                        err->message);
    else if (request->refusal != NOT_REFUSED)
        end = json_pack("{s:o}", "error", envd_failure(request, NULL, err->message));
    else
        return failed(err);
    TRY(send_frame(request->http, FLAG_END, end, err));
    http_end(request->http);
    return 0;
}

json_t *envd_failure(const struct request *request, const struct refusal_info *refusal UNUSED,
                     const char *message)
{
    const char *code =
        request->refusal < COUNT(connect_codes) ? connect_codes[request->refusal] : NULL;

    return json_pack("{s:s,s:o}", "code", code ?: "internal", "message", json_text(message));
}

/* As on E2B, a health check wakes a sandbox that is set to resume on traffic. */
int envd_health(struct request *request, struct error *err)
{
    AUTO_TARGET struct target target = {0};

    TRY(envd_find(request, &target, err));
    return reply_no_content(request);
}
