/* Reads and edits files that belong to the guest, and may be missing, links or damaged. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"

/* Appends the file to `content`. A missing one reads as empty, and a special one is an error. */
int guest_file_read(const char *path, struct buffer *content, struct error *err) MUST_CHECK;
/*
 * Replaces the file that `path` leads to, and keeps its owner and mode. Creates it and its
 * directory if they are missing.
 */
int guest_file_write(const char *path, const char *text, struct error *err) MUST_CHECK;
/* Appends all of `text`, or nothing. */
int guest_file_append(const char *path, const char *text, struct error *err) MUST_CHECK;
/* Creates a symbolic link and its directory, unless something has that name already. */
int guest_file_link(const char *target, const char *name, struct error *err) MUST_CHECK;

/*
 * Decodes the next certificate in PEM text into `der`, and moves `*text` past it. Skips any that
 * is not base64. Returns false if there is none left.
 */
bool pem_next_certificate(const char **text, struct buffer *der);
