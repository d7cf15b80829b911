/*
 * A snapshot's index in object storage, which names a chunk for each page that is not zeros. It
 * needs no other index. These calls block.
 */
#pragma once

#include "lib/id.h"
#include "services/snapshots/chunks/extents.h"

#define INDEX_VERSION 1
#define INDEXES "snapshots/"
/* The owner of chunks that are no organization's. */
#define BUILT_IN "built-in"

/* The address of a page in a chunk of an index. No run goes on from one chunk into the next. */
#define CHUNK_STRIDE (2 * (int64_t)CHUNK_PAGES)
#define ADDRESS(chunk, page) ((int64_t)(chunk) * CHUNK_STRIDE + (int64_t)(page))
#define CHUNK_AT(address) ((address) / CHUNK_STRIDE)
#define PAGE_AT(address) ((address) % CHUNK_STRIDE)

/*
 * The name of a snapshot's index, which is its id. A base snapshot's has its time as well, since
 * each node makes its own under the same id, and may make it again.
 */
struct id index_name(const char *snapshot_id);
struct id index_snapshot_id(const char *name);
struct key index_key(const char *name);
/* Negative if object storage cannot say. */
int index_exists(const char *name);

/* These two return the size of the object. */
int index_put(const char *name, const struct snapshot_index *index, struct error *err) MUST_CHECK;
/* `index` as for record_decode. -ENOENT if there is none. */
int index_get(const char *name, const struct snapshot_index **index, struct error *err) MUST_CHECK;
int index_delete(const char *name, struct error *err) MUST_CHECK;

/* NULL if the index, which may be NULL, has no such file. */
const struct stored_file *index_file(const struct snapshot_index *index, const char *name);
/* `file` may be NULL. */
struct extents runs_decode(const struct stored_file *file);
void runs_encode(struct buffer *out, const struct extents *extents);
