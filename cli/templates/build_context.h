/* Build contexts: archives of local files, which the API keeps under their hash. */
#pragma once

#include <stdbool.h>

#include "lib/digest.h"
#include "lib/error.h"
#include "lib/list.h"

#define AUTO_CONTEXT AUTO(context_done)

/* A directory to copy from, and the patterns of its .dockerignore. */
struct context {
    char *directory;
    struct list ignored;
};

int context_open(struct context *context, const char *directory, struct error *err) MUST_CHECK;
void context_done(struct context *context);

/*
 * Uploads what the patterns match, as a Dockerfile's COPY lays it out: files by their last name,
 * and the content of directories. If that is a single file, `name` gets it, for the caller to free.
 */
int context_upload(const struct context *context, const struct list *patterns, struct digest *hash,
                   char **name, struct error *err) MUST_CHECK;
/* Uploads a file as it is. */
int context_upload_file(const char *path, struct digest *hash, struct error *err) MUST_CHECK;
