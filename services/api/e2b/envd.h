/*
 * Shared code for the routes of envd, E2B's in-guest daemon. The API serves those routes itself, by
 * calling the agent. Most are Connect RPCs in JSON, either unary or as a stream of frames.
 */
#pragma once

#include "services/api/guest/agent_connection.h"
#include "services/api/http/input.h"

#define AUTO_ENVD AUTO(envd_done)

/* E2B's clients match this text. */
#define E2B_SANDBOX_NOT_FOUND "The sandbox was not found"

/* The state of one call. The caller sets `target.use`, unless it is USE_ACCESS. */
struct envd {
    struct target target;
    struct request *request;
    struct agent_connection connection;
    char *user;           /* NULL for the template's default user */
    int64_t timeout_ms;   /* the client's timeout for the call, or 0 */
    int64_t deadline;     /* when that timeout expires */
    int64_t keepalive_ms; /* how long a stream may go without a message */
    struct buffer input;  /* the unparsed part of a streaming request */
    bool timed_out;
};

/* Serves a streaming call. If it refuses the request, the stream's last frame has the error. */
typedef int envd_stream_handler(struct envd *envd, struct error *err);

/* Finds the request's sandbox. If it is not running, refuses as E2B's proxy would. */
int envd_find(struct request *request, struct target *target, struct error *err) MUST_CHECK;
/* Like envd_find, and also reads the call's headers. */
int envd_begin(struct envd *envd, struct request *request, struct error *err) MUST_CHECK;
/* Like envd_begin, and also connects to the agent. */
int envd_open(struct envd *envd, struct request *request, struct error *err) MUST_CHECK;
void envd_done(struct envd *envd);

/*
 * Serves a streaming call: parses its first message as the request's body, calls `serve`, and sends
 * the final frame.
 */
int envd_stream(struct request *request, enum sandbox_use use, envd_stream_handler *serve,
                struct error *err) MUST_CHECK;
/* Parses the stream's next message as the request's body, or sets `*ended` if there is none. */
int envd_receive(struct envd *envd, bool *ended, struct error *err) MUST_CHECK;
/* Sends a message on the stream, and takes ownership of it. */
int envd_send(struct envd *envd, json_t *message, struct error *err) MUST_CHECK;
/* Returns when to stop waiting for the guest and call envd_keep_alive. */
int64_t envd_next_deadline(const struct envd *envd);
/* Like envd_send, but fails if the call's timeout has expired. */
int envd_keep_alive(struct envd *envd, json_t *message, struct error *err) MUST_CHECK;
/* Fails the call with Connect's `deadline_exceeded`. */
int envd_time_out(struct envd *envd, struct error *err);

/* Returns the body of an error response: {code, message}, with a Connect error code. */
json_t *envd_failure(const struct request *request, const struct refusal_info *refusal,
                     const char *message);
int envd_health(struct request *request, struct error *err);
