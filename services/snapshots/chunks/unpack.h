/*
 * Rebuilds a snapshot's files from its index, one chunk at a time and in any order. Chunks are
 * identified by their number in the index.
 */
#pragma once

#include "lib/list.h"
#include "services/snapshots/chunks/index.h"

/* A zeroed one may be passed to unpacking_done. */
struct unpacking {
    const struct snapshot_index *index; /* set by the caller, and owned by this */
    struct list files;
};

/*
 * Creates the files in `directory`, at their full size. `relative_id` is a related snapshot on this
 * node, or NULL. The files start as clones of its files, so that only the pages that differ are
 * downloaded and take space. Until then, those pages have the wrong content. This blocks.
 */
int unpacking_begin(struct unpacking *unpacking, const char *relative_id, const char *directory,
                    struct error *err) MUST_CHECK;
void unpacking_done(struct unpacking *unpacking);

/*
 * Adds to `chunks` those that a range of a file depends on, as pointers into `index->chunks`. A
 * chunk may be added more than once.
 */
void unpacking_find_chunks(const struct unpacking *unpacking, const char *name, int64_t offset,
                           int64_t length, struct list *chunks);
/*
 * Downloads and verifies a chunk, and writes its pages into the files. Fails with -ESTALE if a
 * repair has replaced the chunk in the snapshot's index. This blocks, and may run on many threads.
 */
int unpack_chunk(const struct unpacking *unpacking, const char *snapshot_id, int64_t number,
                 struct error *err) MUST_CHECK;
