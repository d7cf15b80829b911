/* The interface that each kind of object storage implements. */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

/* One entry of a listing. */
struct object {
    int64_t modified_us; /* by the storage's own clock */
    char key[];
};

/* Each function has the contract of its counterpart in objects.h. */
struct object_backend {
    /* `location` is the value of --objects, which may be NULL. */
    int (*open)(const char *location, struct error *err);
    int (*put)(const char *key, struct bytes value, struct error *err);
    int (*get)(const char *key, size_t limit, struct buffer *value, struct error *err);
    int (*stat)(const char *key, int64_t *modified_us, struct error *err);
    int (*remove)(const char *key, struct error *err);
    int (*list)(const char *prefix, struct list *objects, struct error *err);
};

/* The caller frees the result. */
struct object *object_new(const char *key, int64_t modified_us);
