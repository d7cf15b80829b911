/* A routed API request, and the functions that respond to it or refuse it. */
#pragma once

#include "lib/digest.h"
#include "lib/id.h"
#include "lib/text.h"
#include "services/api/http/server.h"

#define JSON_TYPE "application/json"

/*
 * Fails the request. `refusal` selects the HTTP status and the error code, and the remaining
 * arguments format the message. Evaluates to a negative errno.
 */
#define refuse(request, err, refusal, ...) \
    (request_set_refusal(request, refusal), fail(err, EINVAL, __VA_ARGS__))
/* Like refuse, for an invalid field, which it names in the message and in the details. */
#define refuse_field(request, err, field, ...) \
    (error_set(err, EINVAL, __VA_ARGS__), request_set_invalid_field(request, field, err), \
     failed(err))

/* Why a request failed. refusal_table gives the error code and the HTTP status of each. */
enum refusal {
    NOT_REFUSED, /* a failure is then an internal error */
    INVALID_REQUEST,
    WRONG_METHOD,
    BODY_TOO_LARGE,
    NOT_JSON,
    UNAUTHORIZED,
    FORBIDDEN,
    NOT_FOUND,
    CONFLICT,
    IN_USE,
    IDEMPOTENCY_CONFLICT,
    FAILED_PRECONDITION,
    RATE_LIMITED,
    QUOTA_EXCEEDED,
    NOT_SUPPORTED,
    NO_SPACE,
    UPSTREAM_ERROR,
    SERVICE_UNAVAILABLE,
};

struct refusal_info {
    const char *code;
    unsigned status;
    bool retryable;
};

struct request {
    struct http *http;
    const struct route *route;
    char id[129];
    json_t *parameters; /* from the path, decoded */
    json_t *body;       /* an object, if the route takes JSON */
    size_t body_cost;   /* how much of the request's reserved memory is for the body */

    struct id org_id; /* of the caller */
    bool is_operator;
    int64_t key_rate;     /* the organization's limit of requests per second, or 0 */
    struct id attempt_id; /* the build attempt, if the caller is a builder */
    /*
     * The hash of the caller's key or sign-in, or of the one that obtained its token. May be empty.
     */
    struct digest key_hash;
    bool is_revoked; /* that key or sign-in was revoked during the request */

    enum refusal refusal;
    json_t *details; /* [{key, value}] */
    int guest_errno; /* set if the guest's agent refused the request */
};

extern const struct refusal_info refusal_table[];

/* Returns a parameter from the route's path, or NULL. */
const char *request_parameter(const struct request *request, const char *name);
/* Whether the client asked for server-sent events. */
bool request_accepts_events(const struct request *request);

/*
 * Reserves a resource from the caller's fair share until the handler returns. Refuses the request
 * as rate limited if the share is used up.
 */
int request_reserve(struct request *request, enum resource resource, size_t amount,
                    struct error *err) MUST_CHECK;
/* Appends `item` to an array for the response, takes ownership of it, and reserves its memory. */
int request_append_item(struct request *request, json_t *array, json_t *item, struct error *err)
    MUST_CHECK;
void request_release_memory(struct request *request, size_t bytes);

/* Parses `text`, which must be a JSON object, and makes it the request's body. */
int request_parse_body(struct request *request, struct bytes text, struct error *err) MUST_CHECK;

/* Sets the refusal and clears its details. Handlers normally use the `refuse` macro instead. */
void request_set_refusal(struct request *request, enum refusal refusal);
void request_set_invalid_field(struct request *request, const char *field, struct error *err);
/* Adds a detail to the error response. Call it after refusing, which clears the details. */
void request_add_detail(struct request *request, const char *key, const char *value);
const char *request_detail(const struct request *request, const char *key);

/*
 * These send the response and return 0, so that a handler can return their result. reply_json takes
 * ownership of `body`.
 */
int reply_json(struct request *request, unsigned status, json_t *body);
int reply_text(struct request *request, unsigned status, const char *content_type,
               const char *text);
/* Does not copy the text, which must therefore be static. */
int reply_constant(struct request *request, const char *content_type, const char *text);
int reply_ok(struct request *request);
int reply_no_content(struct request *request);
