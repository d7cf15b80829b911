/*
 * Object storage: whole values under keys such as "chunks/OWNER/DIGEST". A write is atomic and
 * lasting, and the next read or listing on any node sees it. These calls block, and may be made
 * from any thread. A key that is absent is -ENOENT.
 */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

struct object {
    int64_t written_us; /* by the storage's own clock */
    char key[];
};

int objects_open(struct error *err) MUST_CHECK;
int object_put(const char *key, struct bytes value, struct error *err) MUST_CHECK;
/* Appends the value; -EFBIG if it is over `limit`. */
int object_get(const char *key, size_t limit, struct buffer *value, struct error *err) MUST_CHECK;
/* Returns when the key was last written. */
int64_t object_written_us(const char *key, struct error *err) MUST_CHECK;
/* Absence is success. */
int object_delete(const char *key, struct error *err) MUST_CHECK;
/* Adds a `struct object` to an owning list for each key under `prefix`, which ends in a slash. */
int objects_list(const char *prefix, struct list *objects, struct error *err) MUST_CHECK;
/* Sorts such a list by key. */
void objects_sort(struct list *objects);

/* The rest is for the kinds of storage, each of which has the calls above. */

#define S3_SCHEME "s3://"

struct object_storage {
    int (*open)(const char *place, struct error *err);
    int (*put)(const char *key, struct bytes value, struct error *err);
    int (*get)(const char *key, size_t limit, struct buffer *value, struct error *err);
    int64_t (*written_us)(const char *key, struct error *err);
    int (*remove)(const char *key, struct error *err);
    int (*list)(const char *prefix, struct list *objects, struct error *err);
};

extern const struct object_storage directory_storage, s3_storage;

struct object *object_new(const char *key, int64_t written_us);
