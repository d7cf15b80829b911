/* Compressed objects, checked as they are written and read. These calls block. */
#pragma once

#include "schemas/codec/record.h"

#define PAGE 4096
#define CHUNK_PAGES 1024
#define CHUNKS "chunks/"

struct key {
    char text[320];
};

/* Stores a zstd frame, and returns its size; -ESTALE if something else is then read back. */
int compressed_put(const char *key, struct bytes content, struct error *err) MUST_CHECK;
/* Appends the content and returns the frame's size; -EBADMSG if it is damaged, or over `limit`. */
int compressed_get(const char *key, size_t limit, struct buffer *content, struct error *err)
    MUST_CHECK;

struct key chunk_key(const struct stored_chunk *chunk);
/*
 * Reads a chunk, and returns its stored size. -ENOENT if it is missing, and -EBADMSG if it cannot
 * be read or is not what its key says.
 */
int chunk_verify(const char *key, struct error *err) MUST_CHECK;
/* Appends the chunk's pages. One that is missing or corrupt is reported, and named in an -EIO. */
int chunk_get(const struct stored_chunk *chunk, struct buffer *pages, struct error *err) MUST_CHECK;
