/*
 * Brings snapshots from object storage into the store. Everyone who needs a snapshot shares one
 * download, whose files can be read before it ends. Call these functions from a fiber.
 */
#pragma once

#include "services/snapshots/chunks/index.h"
#include "services/snapshots/store/cache.h"

#define AUTO_DOWNLOAD AUTO(release_download)

struct download;

/* Pins a snapshot. If it is not on this node, gets it from a template image or object storage. */
int download_snapshot(struct cache_pin *pin, const char *snapshot_id, struct error *err) MUST_CHECK;

/*
 * Like download_snapshot, but only begins or joins the download, and fetches no chunk yet. Leaves
 * `*download` NULL if the snapshot is on this node. An unfinished download is discarded with its
 * last reference.
 */
int download_open(struct cache_pin *pin, const char *snapshot_id, struct download **download,
                  struct error *err) MUST_CHECK;
struct download *download_ref(struct download *download);
void release_download(struct download **reference);
/* Keeps the download for a while, even if nobody refers to it. */
void download_keep(struct download *download);

const struct snapshot_index *download_index(const struct download *download);
/* Adds each `struct stored_chunk` that has not been fetched yet to `chunks`. */
void download_list_missing(const struct download *download, struct list *chunks);
/* Fetches what the ranges need. `ranges` is NULL-terminated. */
int download_ranges(struct download *download, const struct file_range *const *ranges,
                    struct error *err) MUST_CHECK;
/* Opens a file for reading. Only the ranges that have been fetched have the right content. */
int download_open_file(const struct download *download, const char *name, int *fd,
                       struct error *err) MUST_CHECK;
/* Fetches all the rest, and seals the snapshot. */
int download_finish(struct download *download, struct error *err) MUST_CHECK;
