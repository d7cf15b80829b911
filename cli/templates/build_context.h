/* Build contexts: archives of local files, which the API keeps under their hash. */
#pragma once

#include <stdbool.h>

#include "lib/digest.h"
#include "lib/error.h"
#include "lib/list.h"

#define AUTO_BUILD_CONTEXT AUTO(build_context_done)

/* A directory to copy from, and the patterns of its .dockerignore. */
struct build_context {
    char *directory;
    struct list ignored;
};

int build_context_open(struct build_context *context, const char *directory, struct error *err)
    MUST_CHECK;
void build_context_done(struct build_context *context);

/*
 * Uploads what the patterns match, as a Dockerfile's COPY lays it out: files by their last name,
 * and the content of directories. If that is a single file, `name` gets it, for the caller to free.
 */
int build_context_upload(const struct build_context *context, const struct list *patterns,
                         struct digest *hash, char **name, struct error *err) MUST_CHECK;
/* Uploads a file as it is. */
int build_context_upload_file(const char *path, struct digest *hash, struct error *err) MUST_CHECK;
