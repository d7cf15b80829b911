/*
 * Object storage, which keeps whole values under keys such as "chunks/OWNER/DIGEST". A write is
 * atomic and durable, and the next read or listing on any node sees it.
 *
 * These functions block, and may be called from any thread. They fail with -ENOENT if a key does
 * not exist, and with -ENOTCONN if the storage cannot be reached.
 */
#pragma once

#include "services/snapshots/objects/backend.h"

/* Opens the storage that --objects names. Call this once, before the other functions. */
int objects_open(struct error *err) MUST_CHECK;
int object_put(const char *key, struct bytes value, struct error *err) MUST_CHECK;
/* Appends the object's content to `value`. Fails with -EFBIG if it is longer than `limit`. */
int object_get(const char *key, size_t limit, struct buffer *value, struct error *err) MUST_CHECK;
/* Gets the time at which the object was last written, by the storage's own clock. */
int object_stat(const char *key, int64_t *modified_us, struct error *err) MUST_CHECK;
/* Succeeds if the object does not exist. */
int object_delete(const char *key, struct error *err) MUST_CHECK;
/* Adds a `struct object` to an owning list for each key under `prefix`, which ends in a slash. */
int objects_list(const char *prefix, struct list *objects, struct error *err) MUST_CHECK;
/* Deletes the objects under `prefix` that were last written before that time. */
int objects_delete_older(const char *prefix, int64_t before_us, struct error *err) MUST_CHECK;
/* Sorts a list from objects_list by key. */
void objects_sort(struct list *objects);
