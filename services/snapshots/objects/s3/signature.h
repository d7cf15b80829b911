/* AWS Signature Version 4. libcurl's own differs between the versions that Berth runs on. */
#pragma once

#include "lib/buffer.h"
#include "lib/list.h"
#include "services/snapshots/objects/s3/credentials.h"

struct signable {
    const char *method, *host;
    const char *path, *query; /* escaped, and the second sorted */
    struct bytes body;
    const char *region;
    int64_t time_us;
};

/* Adds the request's headers to an owning list. They have the server check the body's hash. */
void signature_add_headers(struct list *headers, const struct signable *request,
                           const struct identity *identity);
