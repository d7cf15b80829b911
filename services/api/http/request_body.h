/*
 * Streams the files in a request's body: the parts of a multipart form, or else the whole body as
 * one file.
 */
#pragma once

#include "services/api/http/request.h"

/* Receives the files one after another. An error from any callback ends the upload. */
struct file_sink {
    /* `name` is a part's filename, or NULL. */
    int (*begin)(void *context, const char *name, struct error *err);
    int (*add)(void *context, struct bytes data, struct error *err);
    int (*end)(void *context, struct error *err);
    void *context;
};

/* Only the parts of a form that are named `file` are used. A gzipped body is decompressed. */
int body_read_files(struct request *request, const struct file_sink *sink, struct error *err)
    MUST_CHECK;
