/* Calling the API. Each thread has a connection of its own, which is kept. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/text.h"

/* A path under /v1 that lasts to the end of the enclosing block. Escape what users give. */
#define PATH(...) text_format((char[16384]){0}, 16384, __VA_ARGS__)

struct call {
    const char *method, *path;
    json_t *body;       /* taken */
    const char *header; /* one more */
    const char *token;  /* in place of the API key */
    struct bytes upload;
    FILE *upload_file;

    /* Where a successful answer goes: one of these, or nowhere. */
    json_t **reply;
    FILE *download;
    int (*on_event)(void *context, const char *id, const json_t *data, struct error *err);
    void *context;

    bool interruptible; /* fails with -EINTR once client_interruption is set */
};

/* Once signals are caught, SIGINT, SIGTERM and SIGHUP set this instead of ending the program. */
extern volatile sig_atomic_t client_interruption;
void client_catch_signals(void);

/*
 * A refusal carries the API's message: 404 is -ENOENT, 409 -EEXIST, 429 and 503 -EAGAIN, and any
 * other -EINVAL. A connection that fails or breaks is -ENOTCONN.
 */
int client_call(struct call call, struct error *err) MUST_CHECK;
/*
 * For a call that gives an operation: waits for its end, which `reply` gets, and fails if it did.
 */
int client_operate(struct call call, struct error *err) MUST_CHECK;
/* Every item of a paged collection, as one new array. */
int client_list(const char *path, json_t **items, struct error *err) MUST_CHECK;
/* For a path or a query; the caller frees it. */
char *client_escape(const char *text);
/* Sets a string member, or its _base64 twin if the text is not UTF-8. NULL sets nothing. */
void client_set_raw(json_t *object, const char *name, const char *text);
