/* A request that has been routed, and the ways to answer or refuse it. */
#pragma once

#include "lib/digest.h"
#include "lib/id.h"
#include "lib/text.h"
#include "services/api/http/server.h"

#define JSON_TYPE "application/json"

/* Fails the request with a status and code of the API's; the message is the error's. */
#define refuse(request, err, refusal, ...) \
    (request_set_refusal(request, refusal), fail(err, EINVAL, __VA_ARGS__))
/* Refuses what is wrong with one field, and names it in the message and the details. */
#define refuse_field(request, err, field, ...) \
    (error_set(err, EINVAL, __VA_ARGS__), request_set_invalid_field(request, field, err), \
     failed(err))

enum refusal {
    NOT_REFUSED, /* a failure is then the server's own */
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
    size_t body_cost;   /* of the memory that the request holds */

    struct id org_id; /* of whoever is calling */
    bool is_operator;
    int64_t key_rate;     /* the requests a second that the organization's keys may make, or 0 */
    struct id attempt_id; /* of a build, if that is a builder; else empty */
    /* Of the key or sign-in that it shows, or that got the token which it shows; or empty. */
    struct digest key_hash;
    bool is_revoked; /* that has ended since */

    enum refusal refusal;
    json_t *details; /* [{key, value}] */
    int guest_errno; /* if the refusal is an agent's */
};

extern const struct refusal_info refusal_table[];

const char *request_parameter(const struct request *request, const char *name);
bool request_accepts_events(const struct request *request);

/* These two count against the caller's share of the API, until its handler returns. */
int request_reserve(struct request *request, enum resource resource, size_t amount,
                    struct error *err) MUST_CHECK;
/* Appends an item, which it takes, to an array that is gathered for the answer. */
int request_append_item(struct request *request, json_t *array, json_t *item, struct error *err)
    MUST_CHECK;
void request_release_memory(struct request *request, size_t bytes);

/* Makes `text`, which must be a JSON object, the body. */
int request_parse_body(struct request *request, struct bytes text, struct error *err) MUST_CHECK;

void request_set_refusal(struct request *request, enum refusal refusal);
void request_set_invalid_field(struct request *request, const char *field, struct error *err);
/* After a refusal, which clears them. */
void request_add_detail(struct request *request, const char *key, const char *value);
const char *request_detail(const struct request *request, const char *key);

/* These return 0, for a handler to return. The first takes `body`. */
int reply_json(struct request *request, unsigned status, json_t *body);
int reply_text(struct request *request, unsigned status, const char *content_type,
               const char *text);
/* With no copy, so the text must last for ever. */
int reply_constant(struct request *request, const char *content_type, const char *text);
int reply_ok(struct request *request);
int reply_no_content(struct request *request);
