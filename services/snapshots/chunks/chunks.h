/*
 * Compressed objects, which are verified when they are written and read. A chunk is such an object
 * that holds pages of a snapshot's files, and is named after their hash. These functions block.
 *
 * Each `stored_size` receives the object's compressed size, and may be NULL.
 */
#pragma once

#include "schemas/codec/record.h"

#define PAGE_BYTES 4096
/* The maximum number of pages in a chunk. */
#define CHUNK_PAGES 1024
#define CHUNKS_PREFIX "chunks/"

struct object_key {
    char text[320];
};

/* Stores `content` as a zstd frame and reads it back. Fails with -ESTALE if the two differ. */
int compressed_put(const char *key, struct bytes content, int64_t *stored_size, struct error *err)
    MUST_CHECK;
/*
 * Appends the object to `content`. Fails with -EBADMSG if it is corrupt or expands beyond `limit`.
 */
int compressed_get(const char *key, size_t limit, struct buffer *content, int64_t *stored_size,
                   struct error *err) MUST_CHECK;

struct object_key chunk_key(const struct stored_chunk *chunk);
/*
 * Reads a chunk and checks it against the hash in its key. Fails with -ENOENT if it is missing,
 * with -ENOTCONN if storage cannot be reached, and otherwise with -EBADMSG.
 */
int chunk_verify(const char *key, int64_t *stored_size, struct error *err) MUST_CHECK;
/* Appends a chunk's pages. If it is missing or corrupt, reports the damage and fails with -EIO. */
int chunk_get(const struct stored_chunk *chunk, struct buffer *pages, struct error *err) MUST_CHECK;
