/*
 * A build context is a tar archive of local files for a template build. The API stores each under a
 * hash of its content, so one that has not changed is not uploaded again.
 */
#pragma once

#include "common/build_files.h"
#include "lib/digest.h"

/* Resolves the directory. Reads DOCKERFILE.dockerignore, or else the directory's .dockerignore. */
int build_context_open(struct file_tree *context, const char *directory, const char *dockerfile,
                       struct error *err) MUST_CHECK;

/* Packs and uploads the matches. Gives an empty hash if there are none, and that is no error. */
int build_context_upload(const struct file_tree *context, const struct file_selection *selection,
                         struct digest *hash, struct error *err) MUST_CHECK;
/* Uploads a file, such as an image archive, without packing it. */
int build_context_upload_file(const char *path, struct digest *hash, struct error *err) MUST_CHECK;
