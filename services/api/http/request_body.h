/* The files in a request's body, as they arrive: a multipart form's, or the whole body as one. */
#pragma once

#include "services/api/http/request.h"

struct file_sink {
    /* `name` is a part's filename, or NULL. */
    int (*begin)(void *context, const char *name, struct error *err);
    int (*add)(void *context, struct bytes data, struct error *err);
    int (*end)(void *context, struct error *err);
    void *context;
};

/* Of a form, only the parts named `file` count. A body in gzip is inflated. */
int body_read_files(struct request *request, const struct file_sink *sink, struct error *err)
    MUST_CHECK;
