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

/* What one COPY or mount reads. */
struct file_selection {
    const struct list *patterns; /* globs */
    const struct list *excluded; /* patterns as in .dockerignore, relative to each match; or NULL */
    bool keeps_parents;          /* a match keeps its path, or the part of it after /./ */
};

/* Resolves the directory. Reads DOCKERFILE.dockerignore, or else the directory's .dockerignore. */
int build_context_open(struct build_context *context, const char *directory, const char *dockerfile,
                       struct error *err) MUST_CHECK;
void build_context_done(struct build_context *context);

/*
 * Uploads the matches, numbered from 0: a directory as N.d, and a file as N/NAME. Gives an empty
 * hash if there are only wildcards, and they match nothing.
 */
int build_context_upload(const struct build_context *context,
                         const struct file_selection *selection, struct digest *hash,
                         struct error *err) MUST_CHECK;
/* Uploads a file, such as an image archive, without packing it. */
int build_context_upload_file(const char *path, struct digest *hash, struct error *err) MUST_CHECK;
