/* Calling the API, which blocks. Each thread has a connection of its own, which is kept. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/text.h"

/* A path under /v1 that lasts to the end of the enclosing block. Escape what users give. */
#define API_PATH(...) text_format((char[16384]){0}, 16384, __VA_ARGS__)

struct api_server {
    const char *url, *token;
    const char *connect_hint; /* added to the error if nothing listens there; may be NULL */
    volatile sig_atomic_t *interrupted;
};

struct api_request {
    const char *method, *path;
    json_t *body;       /* taken */
    const char *header; /* one more */
    const char *token;  /* in place of the API key */
    struct bytes upload;
    const char *upload_type;
    FILE *upload_file;

    /* Where a successful answer goes: one of these, or nowhere. */
    json_t **reply;
    FILE *download;
    int (*on_event)(void *context, const char *id, const json_t *data, struct error *err);
    void *context;

    bool interruptible; /* fails with -EINTR once the server's `interrupted` is set */
    bool at_root;       /* the path is not under /v1 */
    const char *host;   /* to ask for in place of the URL's */
};

/*
 * A refusal carries the API's message: 404 is -ENOENT, 409 -EEXIST, 429 and 503 -EAGAIN, and any
 * other -EINVAL. A connection that fails or breaks is -ENOTCONN.
 */
int api_client_send(const struct api_server *server, struct api_request call, struct error *err)
    MUST_CHECK;
/*
 * For a call that gives an operation: waits for its end, which `reply` gets, and fails if it did.
 */
int api_client_run_operation(const struct api_server *server, struct api_request call,
                             struct error *err) MUST_CHECK;
/* For a thread that is about to end. */
void api_client_disconnect(void);
