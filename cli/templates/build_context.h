/*
 * A build context is a tar archive of local files for a template build. The API stores each under
 * its SHA-256 hash, so one that has not changed is not uploaded again.
 */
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

/* Resolves the directory, and reads its .dockerignore if it has one. */
int build_context_open(struct build_context *context, const char *directory, struct error *err)
    MUST_CHECK;
void build_context_done(struct build_context *context);

/*
 * Uploads the files that the glob patterns match, laid out as a Dockerfile's COPY would: a file
 * under its base name, and a directory's contents at the top level. If the match is a single file,
 * `name` gets its name, which the caller frees.
 */
int build_context_upload(const struct build_context *context, const struct list *patterns,
                         struct digest *hash, char **name, struct error *err) MUST_CHECK;
/* Uploads a file, such as an image archive, without packing it. */
int build_context_upload_file(const char *path, struct digest *hash, struct error *err) MUST_CHECK;
