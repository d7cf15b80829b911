/*
 * What the routes of E2B's in-guest daemon share. The API answers them itself, by asking the agent.
 * Most are Connect RPCs in JSON: one object each way, or a stream of framed ones.
 */
#pragma once

#include "services/api/guest/agent_connection.h"
#include "services/api/http/input.h"

#define AUTO_ENVD AUTO(envd_done)

/* Set `target.use`, unless it is USE_ACCESS. */
struct envd {
    struct target target;
    struct request *request;
    struct agent_connection link;
    char *user;          /* NULL for the template's own */
    int64_t timeout_ms;  /* that the client has set for the call, or 0 */
    int64_t deadline;    /* the end of that */
    int64_t quiet_ms;    /* how long a stream may go without a keepalive */
    struct buffer input; /* of a stream */
    bool timed_out;
};

/* Serves a stream. Whatever it refuses is told in the stream's last frame. */
typedef int envd_stream_handler(struct envd *envd, struct error *err);

/* Finds the request's sandbox, refusing as E2B's proxy does if it is not running. */
int envd_find(struct request *request, struct target *target, struct error *err) MUST_CHECK;
/* The same, and reads the call's headers. */
int envd_begin(struct envd *envd, struct request *request, struct error *err) MUST_CHECK;
/* The same, and opens the link. */
int envd_open(struct envd *envd, struct request *request, struct error *err) MUST_CHECK;
void envd_done(struct envd *envd);

/* Begins the call, makes the stream's first message the request's body, and ends the stream. */
int envd_stream(struct request *request, enum sandbox_use use, envd_stream_handler *serve,
                struct error *err) MUST_CHECK;
/* Makes the stream's next message the request's body. Returns 0 at its end, else 1. */
int envd_receive(struct envd *envd, struct error *err) MUST_CHECK;
/* Takes `message`. */
int envd_send(struct envd *envd, json_t *message, struct error *err) MUST_CHECK;
/* When to stop waiting for the guest, and call envd_keep_alive. */
int64_t envd_next_deadline(const struct envd *envd);
/* Sends the message, which it takes, unless the call's time is up. */
int envd_keep_alive(struct envd *envd, json_t *message, struct error *err) MUST_CHECK;
int envd_time_out(struct envd *envd, struct error *err);

/* {code, message}, where the code is Connect's. */
json_t *envd_failure(const struct request *request, const struct refusal_info *refusal,
                     const char *message);
int envd_health(struct request *request, struct error *err);
