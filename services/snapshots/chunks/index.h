/*
 * A snapshot's index in object storage. It maps each non-zero page of the snapshot's files to a
 * chunk, and does not depend on any other index. Functions that use object storage block.
 */
#pragma once

#include "common/storage/store.h"
#include "lib/id.h"
#include "services/snapshots/chunks/extents.h"

#define INDEX_VERSION 1
/* The owner of chunks that belong to no organization. */
#define BUILT_IN_OWNER "built-in"

/*
 * An address combines a chunk's number in the index with a page in that chunk. The stride leaves a
 * gap after each chunk, so that runs in different chunks are never merged.
 */
#define CHUNK_STRIDE (2 * (int64_t)CHUNK_PAGES)
#define ADDRESS(chunk, page) ((int64_t)(chunk) * CHUNK_STRIDE + (int64_t)(page))
#define CHUNK_AT(address) ((address) / CHUNK_STRIDE)
#define PAGE_AT(address) ((address) % CHUNK_STRIDE)

/*
 * Returns the name of a snapshot's index, which is normally the snapshot's id. For a base snapshot
 * it includes the creation time, because each node creates its own under the same id, and may
 * create it again.
 */
struct id index_name(const char *snapshot_id);
/* The inverse of index_name. */
struct id index_snapshot_id(const char *name);
struct object_key index_key(const char *name);
int index_exists(const char *name, bool *exists, struct error *err) MUST_CHECK;

/* In both functions, `stored_size` receives the object's compressed size, and may be NULL. */
int index_put(const char *name, const struct snapshot_index *index, int64_t *stored_size,
              struct error *err) MUST_CHECK;
/* Sets `index` as record_decode does. Fails with -ENOENT if it is missing, -EBADMSG if corrupt. */
int index_get(const char *name, const struct snapshot_index **index, int64_t *stored_size,
              struct error *err) MUST_CHECK;
int index_delete(const char *name, struct error *err) MUST_CHECK;

/* Returns the file with that name. Returns NULL if there is none, or if `index` is NULL. */
const struct stored_file *index_file(const struct snapshot_index *index, const char *name);
/* Returns a stored file's extents, or an empty list if `file` is NULL. */
struct extents runs_decode(const struct stored_file *file);
/* Appends the stored form of the extents to `out`. */
void runs_encode(struct buffer *out, const struct extents *extents);
