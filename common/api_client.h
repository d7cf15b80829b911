/* A blocking client for Berth's HTTP API. Each thread keeps one connection open. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/text.h"

/* Formats a path that stays valid to the end of the enclosing block. Escape user input first. */
#define API_PATH(...) text_format((char[16384]){0}, 16384, __VA_ARGS__)

struct api_server {
    const char *url, *token;
    const char *connect_hint; /* appended to the error if the connection is refused, or NULL */
    /* Returns what to append to the message of the API's `error` object. May be or return NULL. */
    const char *(*advise)(const json_t *error);
    volatile sig_atomic_t *interrupted;
    void (*on_bytes_moved)(int64_t count); /* called as bodies are sent and received, or NULL */
};

struct api_request {
    const char *method, *path;
    json_t *body;       /* the client takes this reference */
    const char *header; /* an extra header line */
    const char *token;  /* overrides the server's token */
    struct bytes upload;
    const char *upload_type;
    FILE *upload_file;

    /* Set at most one of `reply`, `download` and `on_event` to receive a successful response. */
    json_t **reply;
    FILE *download;
    int (*on_event)(void *context, const char *id, const json_t *data, struct error *err);
    void *context;

    bool interruptible; /* fail with -EINTR once the server's `interrupted` is set */
    volatile sig_atomic_t *interrupted; /* overrides the server's */
    bool at_root;                       /* do not prefix the path with /v1 */
    const char *host;                   /* overrides the Host header */
};

/*
 * Sends a request and waits for the response. An error response fails with the API's message: 403
 * gives -EACCES, 404 gives -ENOENT, 409 gives -EEXIST, 429 and 503 give -EAGAIN, and any other
 * gives -EINVAL. A failed or broken connection gives -ENOTCONN.
 */
int api_client_send(const struct api_server *server, struct api_request request, struct error *err)
    MUST_CHECK;
/*
 * Sends a request that starts an operation, and waits until the operation has ended. `reply`
 * receives the operation. Fails with -EIO if the operation did not succeed.
 */
int api_client_run_operation(const struct api_server *server, struct api_request request,
                             struct error *err) MUST_CHECK;
/* Closes the calling thread's connection. Call it before the thread exits. */
void api_client_disconnect(void);
