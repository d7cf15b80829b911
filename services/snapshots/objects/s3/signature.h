/*
 * Signs requests with AWS Signature Version 4. libcurl can do this too, but behaves differently in
 * the versions that Berth supports.
 */
#pragma once

#include "lib/buffer.h"
#include "lib/list.h"
#include "services/snapshots/objects/s3/credentials.h"

struct request_to_sign {
    const char *method, *host;
    const char *path, *query; /* both are escaped, and the query is sorted */
    struct bytes body;
    const char *region;
    int64_t time_us;
};

/* Adds the signed headers to an owning list. They make the server check the body's hash. */
void signature_add_headers(struct list *headers, const struct request_to_sign *request,
                           const struct s3_credentials *credentials);
